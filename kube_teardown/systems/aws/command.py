"""The `aws/` command for a context whose cluster is gone, filled in from what the kubeconfig says of it."""

import shlex

from kube_teardown.clouds.aws.hints import hinted
from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.options import Options

SETTINGS = {"region": "region", "clusterName": "name", "accountId": "account", "vpcId": "vpc"}
KEPT_OPTIONS = ("keep_volumes", "keep_load_balancers")


def clean_up_command(hints: Hints, options: Options) -> str:
    """What the user has typed comes first. REGION and NAME stand for what nothing shows."""
    known = {key: value for key in ("region", "name", "account", "profile") for value in hinted(hints, key)[:1]}
    known |= {SETTINGS[key]: value for key, value in options.given_settings.items() if key in SETTINGS}
    words = ["teardown", "delete", f"aws/{known.get('region', 'REGION')}/{known.get('name', 'NAME')}"]
    words += (word for key in ("account", "vpc") if key in known for word in (f"--aws-{key}", known[key]))
    words += ("--" + option.replace("_", "-") for option in KEPT_OPTIONS if getattr(options, option))
    return (f"AWS_PROFILE={shlex.quote(known['profile'])} " if "profile" in known else "") + shlex.join(words)
