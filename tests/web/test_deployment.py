"""The proxy configurations and systemd units of docs/deployment.md, read from that page."""

import os
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.web.processes import find_free_port, run_listener
from tests.web.samples import CHALLENGE_NAME, ROSTER_CSV

PAGE = (Path(__file__).parents[2] / "docs/deployment.md").read_text("utf-8")
CLIENT_ADDRESS = "127.0.0.7"  # differs from the proxy's address

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the page is for Linux")


def find_program(name):
    if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def get_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def configure_nginx(directory, port, site_port):
    (block,) = get_code_blocks("nginx")
    block = block.replace("listen 443", f"listen 127.0.0.1:{port}")
    block = block.replace("/etc/ssl/judge", str(directory)).replace(":8000", f":{site_port}")
    paths = "".join(
        f"{name}_temp_path {directory}/{name};"
        for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (directory / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
        f"http {{ access_log /dev/stdout; {paths}\n{block} }}"
    )
    return [find_program("nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"]


def configure_caddy(directory, port, site_port):
    (block,) = get_code_blocks("caddyfile")
    block = block.replace("{\n", "{\nadmin off\nauto_https off\n", 1).replace(
        "judge.example.edu {", f"localhost:{port} {{\nbind 127.0.0.1\ntls fullchain.pem privkey.pem"
    )
    (directory / "Caddyfile").write_text(block.replace(":8000", f":{site_port}"))
    return [find_program("caddy"), "run", "--config", "Caddyfile"]


@pytest.mark.parametrize("configure_proxy", [configure_nginx, configure_caddy])
def test_site_behind_documented_tls_proxy(configure_proxy, tmp_path, grader):
    port, site_port = find_free_port(), find_free_port()
    (proxy_directory := tmp_path / "proxy").mkdir()
    proxy_command = configure_proxy(proxy_directory, port, site_port)
    arguments = (
        "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([find_program("openssl"), *arguments.split()], cwd=proxy_directory, check=True)
    (tmp_path / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    url = f"https://localhost:{port}"
    site_command = [
        *(sys.executable, "-m", "judge", "serve", "-c", CHALLENGE_NAME, "--roster", "roster.csv"),
        *("--url", url, "--port", site_port, "--sandbox", grader.backend_name),
        *("--trusted-proxy", "127.0.0.1", "--log-requests"),
    ]
    environment = {"HOME": str(proxy_directory)}
    context = ssl.create_default_context(cafile=proxy_directory / "fullchain.pem")
    with (
        run_listener(proxy_command, port, proxy_directory, env=environment) as proxy_log_path,
        httpx.Client(
            transport=httpx.HTTPTransport(verify=context, local_address=CLIENT_ADDRESS),
            headers={"X-Forwarded-For": "127.0.0.99", "X-Forwarded-Proto": "http"},
            timeout=60,
            trust_env=False,
        ) as client,
        ExitStack() as site_context,
    ):
        log_path = site_context.enter_context(run_listener(site_command, site_port, tmp_path))
        assert client.get(f"{url}/health").json() == {"database": True, "sandbox": True}
        link, token = re.search(r"https://\S+/in/(\w+)", log_path.read_text()).group(0, 1)
        response = client.get(link, follow_redirects=True)
        assert response.url == f"{url}/staff" and response.status_code == 200
        assert "Secure" in response.history[0].headers["Set-Cookie"]
        assert "Strict-Transport-Security" in response.headers
        # The site, not the proxy, reads a large upload and rejects its missing CSRF token.
        upload = client.post(f"{url}/out", files={"file": bytes(9_000_000)})
        assert "out of date" in upload.text
        client.get(f"http://127.0.0.1:{site_port}/token")  # not from the trusted proxy
        site_context.close()
        assert client.get(link, headers={"Referer": link}).status_code == 502
    log = log_path.read_text()
    assert f"{CLIENT_ADDRESS} https GET /in/<token> 303" in log
    assert f"{CLIENT_ADDRESS} https GET /token 401" in log
    assert "127.0.0.99" not in log
    assert log.count(token) == 1  # on stdout
    assert token not in proxy_log_path.read_text()


def test_documented_units_pass_systemd_verification(tmp_path):
    names = ["judge.service", "judge-backup.service", "judge-backup.timer"]
    for name, block in zip(names, get_code_blocks("ini"), strict=True):
        executable = f"{sys.executable} -m judge"
        (tmp_path / name).write_text(block.replace("/opt/judge/bin/judge", executable))
    command = [find_program("systemd-analyze"), "verify", *(tmp_path / name for name in names)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "judge" not in result.stderr, result.stderr
