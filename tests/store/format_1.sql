-- pg_dump of a store that commit 9f78dfd wrote, with the same contents as format_1.sqlite.
CREATE TABLE public.endturn_cache (
    key text NOT NULL,
    answer text NOT NULL
);
CREATE TABLE public.endturn_format (
    version integer NOT NULL
);
CREATE TABLE public.endturn_memories (
    id bigint NOT NULL,
    key text NOT NULL,
    content text NOT NULL,
    words text NOT NULL,
    embedder text,
    embedding text
);
CREATE SEQUENCE public.endturn_memories_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.endturn_memories_id_seq OWNED BY public.endturn_memories.id;
CREATE TABLE public.endturn_threads (
    id text NOT NULL,
    turns integer NOT NULL
);
CREATE TABLE public.endturn_turns (
    thread_id text NOT NULL,
    "position" integer NOT NULL,
    messages text NOT NULL
);
ALTER TABLE ONLY public.endturn_memories ALTER COLUMN id SET DEFAULT nextval('public.endturn_memories_id_seq'::regclass);
INSERT INTO public.endturn_cache VALUES ('9e405b3a72f7f54307662cdc0a476a313ef518380c3cf06715e9739f22fa4043', '{"result": "b"}');
INSERT INTO public.endturn_format VALUES (1);
INSERT INTO public.endturn_memories VALUES (1, 'facts', '"Al has a cat named Mo."', 'al has a cat named mo', NULL, NULL);
INSERT INTO public.endturn_threads VALUES ('chat', 1);
INSERT INTO public.endturn_turns VALUES ('chat', 1, '[{"parts":[{"content":"I am Al.","timestamp":"2027-01-02T09:42:58.813066Z","part_kind":"user-prompt"}],"timestamp":null,"instructions":null,"kind":"request","run_id":null,"conversation_id":null,"metadata":null,"state":"complete"},{"parts":[{"tool_name":"MarkTaskSuccessful","args":"{\"result\": \"Hello, Al.\"}","tool_call_id":"c1_0","tool_kind":null,"ui_visibility":null,"id":null,"provider_name":null,"provider_details":null,"part_kind":"tool-call"}],"usage":{"input_tokens":54,"cache_write_tokens":0,"cache_write_1h_tokens":0,"cache_read_tokens":0,"output_tokens":6,"output_reasoning_tokens":0,"input_audio_tokens":0,"cache_audio_read_tokens":0,"output_audio_tokens":0,"audio_seconds":0.0,"details":{},"cost":null},"model_name":"function:_respond:_stream","model_id":null,"timestamp":"2027-01-02T09:42:58.813539Z","request_timestamp":"2027-01-02T09:42:58.813400Z","duration":"PT0.0002S","kind":"response","provider_name":null,"provider_url":null,"pricing_provider":null,"canonical_system":null,"provider_details":null,"provider_response_id":null,"finish_reason":null,"run_id":null,"conversation_id":null,"metadata":null,"workspace_ref":null,"history_digest":null,"failed_attempts":null,"state":"complete"},{"parts":[{"tool_name":"MarkTaskSuccessful","content":"Done.","tool_call_id":"c1_0","tool_kind":null,"ui_visibility":null,"metadata":null,"timestamp":"2027-01-02T09:42:58.813711Z","outcome":"success","retry":null,"answered_by":null,"part_kind":"tool-return"}],"timestamp":null,"instructions":null,"kind":"request","run_id":null,"conversation_id":null,"metadata":null,"state":"complete"}]');
SELECT pg_catalog.setval('public.endturn_memories_id_seq', 1, true);
ALTER TABLE ONLY public.endturn_cache
    ADD CONSTRAINT endturn_cache_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.endturn_memories
    ADD CONSTRAINT endturn_memories_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.endturn_threads
    ADD CONSTRAINT endturn_threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.endturn_turns
    ADD CONSTRAINT endturn_turns_pkey PRIMARY KEY (thread_id, "position");
CREATE INDEX endturn_memory_words ON public.endturn_memories USING gin (to_tsvector('english'::regconfig, words));
CREATE INDEX ix_endturn_memories_key ON public.endturn_memories USING btree (key);
