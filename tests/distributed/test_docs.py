"""The examples of docs/distributed.md, run as the page says."""

import re
import shlex

from tests.distributed.fleet import ROOT

PAGE = (ROOT / "docs" / "distributed.md").read_text()


def test_the_examples_run(fleet, server):
    module, *scripts = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    [command] = re.findall(r"^python (-m endturn\.worker .*)$", PAGE, re.MULTILINE)
    (fleet.folder / "tickets.py").write_text(module)
    password = "s3cr3t-pw"  # which the test server does not ask for
    url = fleet.url.replace("@", f":{password}@")
    worker = fleet.python(*shlex.split(command.replace("$DATABASE_URL", url))).until_logged("is ready")

    caller = fleet.python("-c", "\n".join(scripts), DATABASE_URL=url)
    assert (caller.wait(120), caller.log) == (0, "['billing', 'billing']\n2\n")
    assert server.stats.requests == 2
    worker.terminate()
    assert worker.wait(120) == 0
    assert worker.log.count("tickets:pick successful") == 2
    assert password not in worker.log
