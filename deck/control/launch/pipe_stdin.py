"""Becomes the program in its arguments, with a pipe in place of the file that is its stdin.

Claude Code reads a file from its start, so it would take the prompt again whenever it restarts itself. A
shell cannot make a pipe and keep its own pid. This runs alone, and imports only the standard library.
"""

import os
import signal
import sys

if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores these, and the program would inherit that
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    reader, writer = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:  # a grandchild, so that the program has no child to reap
            os.dup2(writer, 1)
            os.execvp("cat", ["cat"])
        os._exit(0)
    os.wait()
    os.dup2(reader, 0)
    os.execvp(sys.argv[1], sys.argv[1:])
