"""Where a target that is written as `REGION/NAME` lives in AWS."""

from pydantic import ValidationError

from kube_teardown.errors import BadInputError
from kube_teardown.options import CLOUD_FLAGS, Options
from kube_teardown.spec import AwsSpec


def settings_for(region: str, name: str, options: Options) -> AwsSpec:
    """The options may add its VPC, its account and a role."""
    try:
        named = AwsSpec(region=region, cluster_name=name)
    except ValidationError:
        raise BadInputError(f"{region!r} is not a region of AWS, such as eu-central-1") from None
    if options.aws and not options.aws.may_be(named):
        raise BadInputError(f"the {CLOUD_FLAGS} options name another region or cluster than {region}/{name}")
    return options.aws or named
