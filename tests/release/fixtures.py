"""Reads the fixtures that pin the release c50538b.

They were captured from a checkout of that commit, and are never made again from later code:

- `interface/`: `describing.py` applied to its command, report and flows; the events that it emitted; what its flows
  accepted and rejected; and copies of its CRD and its `prefect.yaml`.
- `records/`: its steps were run in its own sandbox, on the cluster of `furnishing.py` unless a file's first line says
  otherwise. A file has the record and the fence as the API server then held them, less the server's own bookkeeping.
  `deleted` and `volume_patches` are from the audit log. `read_as` and `status` are what the release itself read there.
  Where no test needs them, the fence and the status are left out.
"""

from pathlib import Path

import yaml

FOLDER = Path(__file__).parent
RECORDS = sorted(file.stem for file in (FOLDER / "records").glob("*.yaml"))


def interface(name):
    return yaml.safe_load((FOLDER / "interface" / f"{name}.yaml").read_text())


def stored(name, ids=None):
    """`ids` replace the captured ids of the same names."""
    text = (FOLDER / "records" / f"{name}.yaml").read_text()
    for what, id in yaml.safe_load(text).get("ids", {}).items() if ids else ():
        text = text.replace(id, ids.get(what, id))
    return yaml.safe_load(text)
