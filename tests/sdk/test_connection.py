import socket

import pytest

from tracelens_client.connection import Connection, Unreachable


def test_a_server_that_dies_while_it_is_being_connected_to_is_unreachable(monkeypatch):
    def reset(*arguments):
        raise ConnectionResetError("Connection reset by peer")

    monkeypatch.setattr(socket, "create_connection", reset)
    with pytest.raises(Unreachable, match="reset by peer"):
        Connection("http://127.0.0.1:9", {}, "TRACELENS", timeout=1).request("GET", "/v1/stats", None)
