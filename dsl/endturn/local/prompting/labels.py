"""Chooses labels. Each is scored as the model's next words, and where they are topics by the encoder too."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from endturn.label_turns import NOTHING, are_categories
from endturn.local.inference.decoder import Context, Decoder
from endturn.local.inference.option_tree import Option, Scores, log_softmax
from endturn.local.prompting import label_prompts
from endturn.local.prompting.label_lists import ListStep, chances_of_being_listed, cosines_in_a_list
from endturn.local.prompting.label_prompts import LabelPrompt, tokens_of
from endturn.local.prompting.prompt import Prompt
from endturn.local.prompting.question import Question
from endturn.local.prompting.request import Request
from endturn.local.prompting.similarity import UNRELATED, is_catch_all, similarities, topicality
from endturn.native import fork_lock

# What a cosine is worth in log-probability, times the log of the number of labels: the more there are,
# the less the model can tell them apart.
_ENCODER_WEIGHT = 6
# Scores are multiplied by these, so that confidence is about as high as accuracy.
_TOPIC_SHARPNESS, _OTHER_SHARPNESS = 0.65, 1.25

# The model's scores for texts that say nothing are partly a bias, and partly a fair guess.
_NEUTRAL_TEXTS = ("N/A", "", "...")
_SHARE_THAT_IS_BIAS = 0.5
# Below this topicality, the bias is not worth reading the neutral texts for.
_HARDLY_TOPICS = 0.1

# The default model's bias in a yes or no. Neutral texts cannot show it: "no" is right for them.
_LEAN_TO_YES = 0.8

# Of more topics than this, the model sees only those that the encoder ranks first.
_MOST_TOPICS_SHOWN = 30
_SHORTLIST = 4
_SHORTLIST_ENCODER_WEIGHT = 19
_SHORTLIST_MODEL_WEIGHT = 0.5


class Choice(NamedTuple):
    """A label or a list of labels, and by name each label's probability of being in the right answer."""

    value: JsonValue
    probabilities: dict[str, float]


class Chooser:
    """Answers one question. With `shares_prompt`, it does so in the prompt that serves any question."""

    def __init__(
        self, request: Request, question: Question, decoder: Decoder, *, shares_prompt: bool
    ) -> None:
        self._request = request
        self._question = question
        self._decoder = decoder
        self._shares_prompt = shares_prompt
        self._topicality = 0.0
        self._cosines: Scores = np.zeros(len(question.labels))
        # The encoder sees only the prompt, and after a tool call the answer may lie in its result.
        if are_categories(question.labels) and len(question.labels) > 1 and not request.has_tool_results:
            decoder.chat.require_room_for(request.prompt.subject)  # the encoder would read it all first
            with fork_lock.released():
                self._consult_encoder()

    def choose(self, excluded: Collection[int] = ()) -> Choice:
        """The answer. A single label is none of the `excluded`, unless all are."""
        if self._question.array:
            return self._choose_many()
        labels = self._question.labels
        everything = list(range(len(labels)))
        candidates = [index for index in everything if index not in excluded] or everything
        if len(candidates) == 1:
            scores = np.zeros(1)
        elif len(labels) > _MOST_TOPICS_SHOWN and self._topicality > 0.5:
            scores = self._scores_by_shortlist(candidates)
        else:
            scores = self._scores(candidates)
        picked = candidates[self._decoder.pick(scores)]
        self._decoder.spend(len(self._tokens(picked)))
        probabilities = np.zeros(len(labels))
        probabilities[candidates] = np.exp(log_softmax(scores))
        return Choice(labels[picked].value, self._by_name(probabilities))

    def _consult_encoder(self) -> None:
        request, question = self._request, self._question
        if (encoder := self._decoder.runtime.encoder) is None:
            return
        asked = question.field or request.all_instructions
        examples = [
            (prompt.subject, index)
            for prompt, answer in request.examples(question.slot)
            for index in question.indices_of(answer)
        ]
        self._topicality = topicality(encoder, asked, question.words)
        self._cosines = similarities(encoder, request.prompt.subject, question.meanings, examples)

    def _scores(self, candidates: list[int]) -> Scores:
        prior = self._encoder_weight * self._cosines - self._bias()
        context = self._read(self._prompt_for(self._request))
        return self._sharpness * self._decoder.score(context, self._options(candidates), prior[candidates])

    def _scores_by_shortlist(self, candidates: list[int]) -> Scores:
        """The encoder's scores, with the model having a say in how the first few divide their share."""
        scores = _SHORTLIST_ENCODER_WEIGHT * self._cosines[candidates]
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        shortlist = [candidates[position] for position in best]
        context = self._read(label_prompts.shortlist_prompt(self._request, self._question, shortlist))
        fused = self._decoder.score(context, self._options(shortlist), scores[best] / _SHORTLIST_MODEL_WEIGHT)
        scores[best] = np.logaddexp.reduce(scores[best]) + log_softmax(_SHORTLIST_MODEL_WEIGHT * fused)
        return scores

    def _choose_many(self) -> Choice:
        """Distinct labels, one after another, as many as the model wants and the list's bounds allow."""
        labels, bounds, chat = self._question.labels, self._question.array or {}, self._decoder.chat
        fewest, most = bounds.get("minItems", 0), min(bounds.get("maxItems", len(labels)), len(labels))
        go_on, stop = chat.encode(label_prompts.separator_of(self._question)), [chat.end_of_turn]
        context = self._read(self._prompt_for(self._request))
        remaining = list(range(len(labels)))
        chosen: list[int] = []
        steps: list[ListStep] = []
        while len(chosen) < most:
            # Each label with more to follow, then each as the last, then perhaps none at all.
            options: list[Option] = [[*self._tokens(i), *end] for end in (go_on, stop) for i in remaining]
            cosines = cosines_in_a_list(self._cosines[remaining])
            if not chosen and not fewest and NOTHING not in self._question.words:
                options.append([*tokens_of(chat, NOTHING), *stop])
                cosines = np.append(cosines, min(cosines.max(), UNRELATED))
            scores = self._sharpness * self._decoder.score(context, options, self._encoder_weight * cosines)
            steps.append(ListStep.of(scores, remaining, len(labels)))
            picked = self._decoder.pick(scores)
            self._decoder.spend(len(options[picked]))
            if picked == 2 * len(remaining):
                break
            is_last, position = divmod(picked, len(remaining))
            chosen.append(remaining.pop(position))
            if is_last and len(chosen) >= fewest:
                break
            context = context.followed_by(options[position])
        probabilities = chances_of_being_listed(steps, chosen, len(labels))
        return Choice([labels[index].value for index in chosen], self._by_name(probabilities))

    def _bias(self) -> Scores:
        """How much the model favours each label whatever the text. It is estimated once for a prompt."""
        question, request = self._question, self._request
        bias = np.zeros(len(question.labels))
        if question.is_yes_or_no:
            return _LEAN_TO_YES * np.array([label.value is True for label in question.labels], np.float64)
        if self._topicality < _HARDLY_TOPICS or len(question.labels) > _MOST_TOPICS_SHOWN:
            return bias
        if request.examples(question.slot):  # they change the bias, and may differ from row to row
            return bias
        options = self._options(range(len(question.labels)))
        prompts = [
            self._prompt_for(replace(request, history=[Prompt({"text": text})])) for text in _NEUTRAL_TEXTS
        ]

        def estimate() -> Scores:
            contexts = [self._decoder.context(*prompt) for prompt in prompts]
            scores = [self._decoder.score(context, options, exactly=True) for context in contexts]
            summed: Scores = np.logaddexp.reduce(scores)
            return summed

        key = (question.words, *prompts[0].fixed, *prompts[0].varying)
        neutral = self._decoder.runtime.label_bias(key, estimate)
        # A text that says nothing does belong under "other": that is no bias.
        if (is_topic := np.array([not is_catch_all(words) for words in question.words])).any():
            bias[is_topic] = neutral[is_topic] - neutral[is_topic].mean()
        return _SHARE_THAT_IS_BIAS * self._topicality * bias

    @property
    def _encoder_weight(self) -> float:
        return _ENCODER_WEIGHT * self._topicality * math.log(len(self._question.labels))

    @property
    def _sharpness(self) -> float:
        return self._topicality * _TOPIC_SHARPNESS + (1 - self._topicality) * _OTHER_SHARPNESS

    def _prompt_for(self, request: Request) -> LabelPrompt:
        if self._shares_prompt:
            return label_prompts.shared_prompt(request, self._question)
        return label_prompts.own_prompt(request, self._question, self._decoder.chat)

    def _read(self, prompt: LabelPrompt) -> Context:
        return self._decoder.read(self._decoder.context(*prompt))

    def _tokens(self, index: int) -> tuple[int, ...]:
        return tokens_of(self._decoder.chat, self._question.words[index])

    def _options(self, indices: Sequence[int]) -> list[Option]:
        return [[*self._tokens(index), self._decoder.chat.end_of_turn] for index in indices]

    def _by_name(self, probabilities: Scores) -> dict[str, float]:
        named = dict.fromkeys((label.key for label in self._question.labels), 0.0)
        for label, probability in zip(self._question.labels, probabilities, strict=True):
            named[label.key] += float(probability)
        return named
