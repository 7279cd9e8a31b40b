"""One Node process, which calls the functions of any module."""

import json
import os
import subprocess
from pathlib import Path


class NodeError(Exception):
    pass


class Node(subprocess.Popen):
    def __init__(self, program):
        command = [program, Path(__file__).with_name("node.js")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        # A zone far from UTC, on which no result may depend.
        super().__init__(command, env=os.environ | {"TZ": "Pacific/Chatham"}, **pipes)

    def call(self, source, name, calls):
        """The results of a module's function, for each list of arguments."""
        request = json.dumps([source, name, _tagged(calls)])
        self.stdin.write(f"{request}\n".encode())
        self.stdin.flush()
        answer = json.loads(self.stdout.readline(), object_hook=_untagged)
        if "error" in answer:
            raise NodeError(answer["error"])
        return answer["results"]


def _tagged(value):
    """With marks on the numbers that JSON would not carry."""
    if isinstance(value, dict):
        return {key: _tagged(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(one) for one in value]
    if isinstance(value, float) and value - value != 0:
        return {"$number": json.dumps(value)}
    return {"$bigint": str(value)} if isinstance(value, int) and abs(value) >= 2**53 else value


def _untagged(found):
    if "$number" in found:
        return float(found["$number"])
    return int(found["$bigint"]) if "$bigint" in found else found
