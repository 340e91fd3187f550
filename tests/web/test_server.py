import socket
from contextlib import closing

from flask import Flask

from judge.web import server


def test_closing_idle_connection_does_not_reset_connection_reusing_its_descriptor():
    listener = server.open_listener("127.0.0.1", 0)
    address = listener.getsockname()
    with (
        closing(server.build_server(Flask("empty"), listener, "http")) as waitress,
        socket.create_connection(address),
        socket.socket() as new_connection,
    ):

        def run_event_loop_once():
            waitress.asyncore.loop(0.1, use_poll=True, map=waitress._map, count=1)

        run_event_loop_once()
        (idle_channel,) = waitress.active_channels.values()
        idle_channel.last_activity = waitress.next_channel_cleanup = 0
        new_connection.connect(address)
        run_event_loop_once()
        (active_channel,) = waitress.active_channels.values()
        assert active_channel.addr == new_connection.getsockname()
        active_channel.close()
        waitress.task_dispatcher.shutdown()
