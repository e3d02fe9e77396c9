"""Repeats the sandbox's answers about an AWS account that does not change.

moto renders a whole list for its first page, one request at a time. For thousands of resources that takes longer than a
client waits.
"""

import threading
from collections import defaultdict
from contextlib import contextmanager

import httpx
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from kube_teardown.sandbox.clouds.aws.calls import Call


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        """A line for each request would bury the figures."""


@contextmanager
def in_front_of(aws):
    """Yields the variables that lead boto3 here, and the list to which every call is added."""
    calls, answers, locks = [], {}, defaultdict(threading.Lock)

    @Request.application
    def answer(request):
        body = request.get_data()
        calls.append(call := Call.of(request))
        key = call.region, call.action, request.full_path, body
        with locks[key]:
            if key not in answers:
                answers[key] = moto.request(request.method, request.full_path, content=body, headers=[*request.headers])
        return Response(
            answers[key].content, answers[key].status_code, content_type=answers[key].headers["content-type"]
        )

    with httpx.Client(base_url=aws.url, timeout=600, trust_env=False) as moto:
        server = make_server("127.0.0.1", 0, answer, threaded=True, request_handler=_Quiet)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield {name: url if value == aws.url else value for name, value in aws.env().items()}, calls
        finally:
            server.shutdown()
