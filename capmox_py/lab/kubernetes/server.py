"""Starts and stops the programs that make up the local Kubernetes API."""

import fcntl
import shutil
import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import structlog

from capmox_py.kube.client import Client
from capmox_py.kube.conditions import find_condition
from capmox_py.kube.errors import Conflict, KubeError
from capmox_py.kube.objects import Key, Object, dig, key_of
from capmox_py.kube.resources import CRD, NAMESPACE, Resource
from capmox_py.kube.transport import Transport
from capmox_py.lab.kubernetes.binaries import find_binaries
from capmox_py.lab.kubernetes.credentials import Credentials
from capmox_py.lab.kubernetes.errors import LabError
from capmox_py.lab.kubernetes.processes import Processes
from capmox_py.lab.kubernetes.webhooks import REGISTRATION, Webhooks

MANAGER = "capmox-py-lab"
START_TIMEOUT_SECONDS = 120
SERVICE_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts")

# etcd has no authentication, so it listens on sockets in our private folder. It insists that their names have a port.
ETCD_URL = "unix://etcd:0"
ETCD_PEER_URL = "unix://etcd-peer:0"

log = structlog.get_logger()


class ApiServer:
    """With `keep`, objects survive in `state_dir` from one start to the next; the port and the credentials do not.

    Kept objects and passing ones have a database each, so that neither kind of lab ever sees the other's.
    """

    bin_dir: Path
    url: str
    client: Client  # an admin's
    has_garbage_collector: bool

    def __init__(self, state_dir: Path, *, keep: bool = False) -> None:
        self._keep = keep
        self._folder = state_dir.resolve() / "kubernetes"
        self._cleanup = ExitStack()
        self.kubeconfig = state_dir.resolve() / "kubeconfig"
        self.env_file = state_dir.resolve() / "env"  # whoever starts us writes it, once all is ready

    def start(self, crds: Iterable[Object] = (), webhooks: Webhooks | None = None) -> None:
        """Returns when `crds` and those of the webhooks are served. If it fails, nothing is left running."""
        with ExitStack() as cleanup:
            lock_fd = self._lock_folder(cleanup)
            self.env_file.unlink(missing_ok=True)  # left by a lab that was killed
            self.bin_dir = find_binaries()
            self._processes = cleanup.enter_context(closing(Processes(self.bin_dir, self._folder, lock_fd)))
            self._start_etcd()
            self._port = _reserve_port(cleanup)
            self.url = f"https://127.0.0.1:{self._port}"
            self.credentials = Credentials(self._folder)
            self.credentials.write()
            self.credentials.write_kubeconfig(self.kubeconfig, self.url, self.credentials.admin_token)
            self._start_api_server()
            self.client = cleanup.enter_context(closing(Client.connect(self.kubeconfig)))
            self.wait_until("the default namespace", lambda: self.client.find(NAMESPACE, Key("", "default")))
            if webhooks:
                their_crds, registration = webhooks.serve(self.credentials, cleanup)
                self.client.apply(REGISTRATION, registration, MANAGER)  # first, so it is in force before its kinds are
                crds = [*their_crds, *crds]
            self.install(crds)
            self._start_controller_manager()  # last, or it would find the CRDs only half a minute later
            self._cleanup = cleanup.pop_all()
            self._cleanup.callback(self._end_in_order)

    def stop(self) -> None:
        self._cleanup.close()

    def check(self) -> None:
        """Raises if one of the programs has ended by itself."""
        self._processes.check()

    def install(self, crds: Iterable[Object]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._install, crds))

    def restart(self) -> None:
        """Kills kube-apiserver and starts it again, at the same address."""
        self._processes.end("kube-apiserver")
        self._start_api_server()

    def restart_controller_manager(self, *more_controllers: str) -> None:
        """Starts it again, so that its garbage collector knows of new CRDs at once."""
        self._processes.end("kube-controller-manager")
        self._start_controller_manager(*more_controllers)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Connections stay open, and nothing is answered."""
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def freeze(self) -> None:
        self._processes.signal("kube-apiserver", signal.SIGSTOP)

    def thaw(self) -> None:
        self._processes.signal("kube-apiserver", signal.SIGCONT)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with the rights of that ServiceAccount, which is created if need be."""
        account = {"metadata": {"namespace": namespace, "name": service_account}}
        with suppress(Conflict):
            self.client.create(SERVICE_ACCOUNT, account)
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
        request_spec = {"spec": {"expirationSeconds": 24 * 3600}}
        answer = self.client.create(SERVICE_ACCOUNT, account | request | request_spec, subresource="token")
        path = self._folder / f"{namespace}.{service_account}.kubeconfig"
        self.credentials.write_kubeconfig(path, self.url, answer["status"]["token"])
        return path

    def wait_until(self, what: str, is_ready: Callable[[], object]) -> None:
        deadline, cause = time.monotonic() + START_TIMEOUT_SECONDS, "no error"
        while time.monotonic() < deadline:
            self._processes.check()
            try:
                if is_ready():
                    return
            except KubeError as error:
                cause = error.message
            time.sleep(0.05)
        raise LabError(f"{what} is not ready after {START_TIMEOUT_SECONDS} s: {cause}; the logs are in {self._folder}")

    def _lock_folder(self, cleanup: ExitStack) -> int:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = cleanup.enter_context((self._folder / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LabError(f"another lab is using {self._folder.parent}; stop it, or choose another folder") from None
        except OSError as error:
            raise LabError(f"cannot keep the lab's state in {self._folder.parent}: {error.strerror}") from error
        return lock.fileno()

    def _start_etcd(self) -> None:
        for url in (ETCD_URL, ETCD_PEER_URL):
            (self._folder / url.removeprefix("unix://")).unlink(missing_ok=True)  # left by an etcd that was killed
        shutil.rmtree(self._folder / "etcd-passing", ignore_errors=True)
        flags: dict[str, object] = {
            "data-dir": "etcd" if self._keep else "etcd-passing",
            "unsafe-no-fsync": "false" if self._keep else "true",
            "listen-client-urls": ETCD_URL,
            "advertise-client-urls": ETCD_URL,
            "listen-peer-urls": ETCD_PEER_URL,
            "initial-advertise-peer-urls": ETCD_PEER_URL,
            "initial-cluster": f"default={ETCD_PEER_URL}",
            "heartbeat-interval": 20,  # its only member waits out one election at each start
            "election-timeout": 100,
        }
        self._processes.start("etcd", flags)

    def _start_api_server(self) -> None:
        flags = {
            "etcd-servers": ETCD_URL,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self._port,
            "permit-port-sharing": "true",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "192.0.2.0/24",
            "tls-cert-file": self.credentials.cert_file,
            "tls-private-key-file": self.credentials.key_file,
            "authorization-mode": "RBAC",
            "token-auth-file": self.credentials.tokens_file,
            "service-account-issuer": self.url,
            "service-account-key-file": self.credentials.signing_key_file,
            "service-account-signing-key-file": self.credentials.signing_key_file,
            "disable-admission-plugins": "ServiceAccount",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "enable-priority-and-fairness": "false",
            "feature-gates": "WatchList=false",  # this etcd is too old for it, and some watches would end in an error
        }
        self._processes.start("kube-apiserver", flags)
        with closing(Transport(self.kubeconfig, pool_size=1)) as transport:
            self.wait_until("kube-apiserver", lambda: transport.send("GET", "/readyz", {}, timeout_seconds=5).data)

    def _start_controller_manager(self, *more_controllers: str) -> None:
        self.has_garbage_collector = (self.bin_dir / "kube-controller-manager").exists()
        if not self.has_garbage_collector:
            log.warning(
                "KUBEBUILDER_ASSETS has no kube-controller-manager: deleted namespaces will stay, and so will objects "
                "whose owner is gone, such as address claims"
            )
            return
        flags = {
            "kubeconfig": self.kubeconfig,
            "controllers": ",".join(["garbage-collector-controller", "namespace-controller", *more_controllers]),
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": 500,
            "kube-api-burst": 500,
        }
        self._processes.start("kube-controller-manager", flags)

    def _install(self, crd: Object) -> None:
        key = key_of(crd)
        try:
            self.client.apply(CRD, crd, MANAGER)
        except KubeError as error:
            raise LabError(f"cannot install the CRD {key}: {error}") from error
        self.wait_until(f"the CRD {key}", lambda: self._is_established(key))

    def _is_established(self, key: Key) -> bool:
        crd = self.client.get(CRD, key)
        established = find_condition(crd, "Established")
        if established is None or established["status"] != "True":
            return False
        # For 5 s after this time the server delays every create by 2 s, for the sake of replicas that we do not have.
        established["lastTransitionTime"] = "2000-01-01T00:00:00Z"
        version = dig(crd, "metadata", "resourceVersion")
        self.client.patch(CRD, key, {"status": crd["status"]}, resource_version=version, subresource="status")
        return True

    def _end_in_order(self) -> None:
        """Only etcd has anything to save."""
        self._processes.end("kube-controller-manager")
        self._processes.end("kube-apiserver")
        self._processes.end("etcd", grace_seconds=5)


def _reserve_port(cleanup: ExitStack) -> int:
    """A socket that is bound but never listens keeps the port ours, also while the server restarts."""
    reservation = cleanup.enter_context(socket.socket())
    reservation.bind(("127.0.0.1", 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return int(reservation.getsockname()[1])
