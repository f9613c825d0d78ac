"""A `gputap server` under test, and its agents."""

import contextlib
import http.client
import itertools
import signal
import ssl
import subprocess
from urllib.parse import parse_qs, urlsplit

from ports import reserve_port
from support.api import Api
from support.child import Child
from support.gputap import finish
from support.paths import BUILD, GPUTAP
from support.waiting import PATIENCE_S


def make_certificate(folder, *names):
    """A certificate that is its own authority, and its key. A name is as in "DNS:a.test" or "IP:10.0.0.1"."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
            *("-subj", "/CN=gputap test", "-addext", f"subjectAltName={','.join(names or ['IP:127.0.0.1'])}"),
            *("-out", certificate, "-keyout", key),
        ],
        check=True,
        capture_output=True,
    )
    return certificate, key


def preloading(name):
    """The variables that load tests/fleet/NAME.c into gputap."""
    return {"LD_PRELOAD": BUILD / f"tests/fleet/lib{name}.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Fleet(Api):
    """A server with its state in FOLDER/state, and no local agent unless asked. `options` go to Child.

    A route is as in "/nodes". Requests carry the operator's token, unless `token=` is another
    or None. `ca_file` is for a server that was given --tls-cert.
    """

    def __init__(self, folder, *arguments, local_agent=False, ca_file=None, wrapper=(), **options):
        self.folder, self.state, self.ca_file = folder, folder / "state", ca_file
        self.arguments = [*arguments, *([] if local_agent else ["--no-local-agent"])]
        # Tests that run in a pod must not reach its cluster.
        options["env"] = {"KUBERNETES_SERVICE_HOST": "", **options.get("env", {})}
        self._wrapper, self._options = wrapper, options
        self._children, self._numbers = [], itertools.count()
        self._reservation = reserve_port()
        self.port, self.token = self._reservation.getsockname()[1], None

    def run(self, *command, **options):
        """A Child that ends with the fleet."""
        output = self.folder / f"output{next(self._numbers)}"
        output.mkdir()
        self._children.append(Child(command, output, **options))
        return self._children[-1]

    def start(self):
        """Also after stop() or kill(), on the same port."""
        command = GPUTAP, "server", "--state", self.state, "--port", self.port, *self.arguments
        self.child = self.run(*self._wrapper, *command, **self._options)
        printed = urlsplit("http" + self.child.wait_for_line("http"))
        self.url, self.host = f"{printed.scheme}://{printed.netloc}", printed.hostname
        self.token = parse_qs(printed.query).get("token", [self.token])[0]
        return self

    def stop(self):
        """Ends the server as Ctrl-C does, and fails if a sanitizer spoke."""
        self.child.signal(signal.SIGINT)
        finish(self.child)

    def kill(self):
        self.child.signal(signal.SIGKILL)
        finish(self.child, -signal.SIGKILL)

    def end(self):
        for child in self._children:
            child.end()
        self._reservation.close()

    def tokens(self, *arguments, status=0):
        """`gputap token`, finished."""
        return finish(self.run(GPUTAP, "token", *arguments, "--state", self.state), status)

    def mint(self, role, name=None, *arguments):
        return self.tokens("create", "--role", role, "--name", name or role, *arguments).stdout.strip()

    def start_agent(self, instance, *arguments, url=None, token=None, wrapper=(), env=None, **options):
        """A Child, which may not have connected yet. The same instance gets the same state folder again."""
        return self.run(
            *(*wrapper, GPUTAP, "agent", "--server", url or self.url, "--instance-id", instance),
            *("--state", self.folder / f"agent-{instance}", *arguments),
            *(("--ca-file", self.ca_file) if self.ca_file else ()),
            env={"GPUTAP_TOKEN": token or self.mint("agent", instance), **(env or {})},
            **options,
        )

    def measure(self, sample):
        """A value of /metrics, as in 'gputap_connections{token="valid"}'."""
        lines = self.ask("/metrics").body.decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[sample])

    def connect(self):
        if not self.ca_file:
            return super().connect()
        context = ssl.create_default_context(cafile=self.ca_file)
        return contextlib.closing(
            http.client.HTTPSConnection(self.host, self.port, timeout=PATIENCE_S, context=context)
        )


@contextlib.contextmanager
def running(folder, *arguments, **options):
    """A started Fleet, as for a module's fixture. A server that still runs at the end must stop well."""
    fleet = Fleet(folder, *arguments, **options)
    try:
        yield fleet.start()
        if fleet.child.status != -signal.SIGKILL:
            fleet.stop()
    finally:
        fleet.end()
