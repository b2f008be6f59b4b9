"""A TLS server on loopback that answers with whatever bytes a test gives it."""

import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress


@contextmanager
def tls_server(certificate, chunks):
    """Yields the port. `certificate` is one of trustme's, and `chunks()` gives each reply's bytes."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), context.wrap_socket(self.request, server_side=True) as connection:
                connection.recv(65536)
                for chunk in chunks():
                    connection.sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def a_reply(body):
    return lambda: [b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)]
