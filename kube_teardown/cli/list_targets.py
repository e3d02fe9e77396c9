"""The program behind completion: prints the targets of the type that was typed, one a line."""

import sys

from kube_teardown import text
from kube_teardown.cli.leaving import leave
from kube_teardown.options import Options
from kube_teardown.targets import known

if __name__ == "__main__":
    typed, kubeconfig, context = sys.argv[1:]
    for target in known.targets(Options(kubeconfig=kubeconfig or None, context=context or None), typed, True):
        print(text.plain(str(target)).replace("\n", r"\n"))
    leave(0)
