"""The sandbox's process. It reads its settings, then answers each JSON line of steps with one of its own.

It is run as a script and imports nothing of fstlm, so that it starts quickly.
"""

import json
import signal
import sys
from pathlib import Path


def serve() -> None:
    import quickjs

    interpreter = Path(__file__).with_name("interpreter.js").read_text(encoding="utf-8")
    settings_line = sys.stdin.readline()
    settings = json.loads(settings_line)
    for request in sys.stdin:
        # By default this signal ends the process. It comes only if the engine's own limit has not acted.
        signal.setitimer(signal.ITIMER_PROF, 2 * settings["seconds"])
        context = quickjs.Context()
        context.set_memory_limit(settings["memory_bytes"])
        context.set_max_stack_size(settings["stack_bytes"])
        context.set_time_limit(settings["seconds"])
        call = context.eval(interpreter)
        try:
            value = json.loads(call(settings_line, request))
            reply = json.dumps({"value": value}, ensure_ascii=False).encode()
        except (quickjs.JSException, ValueError, TypeError) as error:
            context.set_memory_limit(-1)
            reply = json.dumps({"step": call(), "error": str(error).partition("\n")[0]}).encode()
        sys.stdout.buffer.write(reply + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
