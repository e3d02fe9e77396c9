import pytest
from botocore import exceptions

from kube_teardown.clouds.aws.failures import translate
from kube_teardown.clouds.errors import DeniedError, GoneError, InUseError, OutageError, ThrottledError
from kube_teardown.errors import BlockedError, TransientError

MEANINGS = [
    (
        ThrottledError,
        "throttled",
        "RequestLimitExceeded DependencyThrottle ThrottlingException PriorRequestNotComplete",
    ),
    (GoneError, "", "InvalidVolume.NotFound ResourceNotFoundException NoSuchHostedZone DBInstanceNotFoundFault"),
    (InUseError, "", "DependencyViolation VolumeInUse ResourceInUseException InvalidIPAddress.InUse"),
    (TransientError, "", "HostedZoneNotEmpty DeleteConflict"),
    (DeniedError, "denied", "UnauthorizedOperation AccessDenied AccessDeniedException"),
    (BlockedError, "rejected the credentials", "AuthFailure ExpiredTokenException InvalidAccessKeyId"),
    (BlockedError, "refused", "OperationNotPermitted InvalidParameterException"),
]


def answered(code, status=400):
    response = {"Error": {"Code": code, "Message": "why"}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return translate(exceptions.ClientError(response, "Call"), "service:Call")


@pytest.mark.parametrize(("meaning", "words", "codes"), MEANINGS)
def test_each_services_spelling_of_an_error_means_the_same(meaning, words, codes):
    for code in codes.split():
        error = answered(code)
        assert (code, type(error)) == (code, meaning)
        assert all(each in str(error) for each in (words, code, "service:Call"))


def test_the_status_decides_where_the_code_is_unknown():
    assert [type(answered("Other", status)) for status in (429, 503)] == [ThrottledError, OutageError]
    assert type(answered("SlowDown", 503)) is ThrottledError


def test_an_expired_login_is_a_blocker_with_a_remedy():
    error = translate(exceptions.LoginRefreshRequired(), "service:Call")
    assert isinstance(error, BlockedError)
    assert "Run `aws login` again" in error.remedy
