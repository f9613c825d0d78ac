"""What a server does of Kubernetes without an API server."""

import pytest

OUTSIDE = {"KUBERNETES_SERVICE_HOST": ""}
# Never called: a server that starts makes no call, and these do not start.
URL = "--kubernetes-url=https://127.0.0.1:1"


def test_a_server_that_was_told_of_no_cluster_says_so(start_fleet):
    server = start_fleet(env=OUTSIDE)
    assert not server.get("/me")["has_kubernetes"]
    assert "--kubernetes-url" in server.refusal("/pods", namespace="ml")
    login = {"method": "POST", "body": {"token": "a.b.c"}, "token": None}
    assert "--kubernetes-agent-account" in server.refusal("/kubernetes/login", 403, **login)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--kubernetes-agent-account=a/b"], "need --kubernetes-url"),
        (["--kubernetes-url=http://127.0.0.1:1"], "https URL"),
        ([URL], "needs --kubernetes-token-file"),
        ([URL, "--kubernetes-token-file=/dev/null"], "it holds none"),
        ([URL, "--kubernetes-token-file=token", "--kubernetes-ca-file=missing"], "No such file"),
        ([URL, "--kubernetes-token-file=token", "--kubernetes-agent-account=agent"], "NAMESPACE/NAME"),
        ([URL, "--kubernetes-token-file=token", "--kubernetes-login-time=25h"], "at most 24h"),
    ],
)
def test_options_that_cannot_work_stop_the_start(gputap, tmp_path, options, complaint):
    (tmp_path / "token").write_text("a.b.c\n")
    arguments = "--data=data", "--port=0", "--no-local-agent", *options
    assert complaint in gputap.run("server", *arguments, status=1, cwd=tmp_path, env=OUTSIDE).stderr
