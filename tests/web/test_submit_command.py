"""`judge submit` against a course's site on a loopback port."""

# ruff: noqa: F811

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner
from werkzeug.serving import make_server

from judge.cli.main import main
from judge.errors import InputError
from judge.services.submit_client import parse_origin
from tests.web.term_site import CORRECT_CODE, NEGATE_CODE, VISIBLE_ONLY_CODE, term  # noqa: F401


@pytest.fixture
def url(term, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_CONFIG", str(tmp_path / "config"))
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    server = make_server("127.0.0.1", 0, term.app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    server.server_close()


def create_token(client):
    return re.search(r'name="token" value="(\w+)"', client.post("/token").text)[1]


def submit_file(url, name, code, *options, token=None):
    Path(name).write_text(code)
    arguments = ["submit", name, "--url", url, *options]
    return CliRunner().invoke(main, arguments, env={"JUDGE_TOKEN": token})


def test_submission_prints_held_result_and_receipt_and_remembers_token(term, url, tmp_path):
    ada = term.sign_in_learner()
    result = submit_file(url, "double.py", VISIBLE_ONLY_CODE, token=create_token(ada))
    assert result.exit_code == 0, result.output
    assert "Submitted double for hw1 as Ada Okafor: attempt 1." in result.output
    assert "1 visible case passed" in result.output
    assert "released on Mon 8 Feb" in result.output
    receipt = re.search(r"Receipt ([\w-]+)", result.output)[1]
    assert "double.py" in term.sign_in_staff().get_text(f"/receipt?code={receipt}")
    mistyped_receipt = receipt[:-1] + ("1" if receipt.endswith("0") else "0")
    assert ada.get(f"/receipt?code={mistyped_receipt}").status_code == 404
    [token_path] = (tmp_path / "config" / "tokens").iterdir()
    assert sys.platform == "win32" or token_path.stat().st_mode & 0o077 == 0

    term.move_to("08 12:01")
    term.sign_in_staff().post("/a/hw1/staff/settings/release", release="immediately")
    Path("tools").mkdir()
    Path("tools/power.py").write_text("def square(x): return x * x")
    code = "from tools.power import square\ndef double(x): return square(x)"
    result = submit_file(url, "my answer.py", code)
    assert (result.exit_code, "1 of 2 points" in result.output) == (1, True), result.output
    assert "using 1 slip day" in result.output

    ada.post("/token/revoke")
    result = submit_file(url, "double.py", CORRECT_CODE)
    assert (result.exit_code, "revoked" in result.output, token_path.exists()) == (2, True, False)
    assert term.get_gradebook("hw1").count_attempts() == 2


def test_assignment_is_detected_only_among_those_that_the_learner_may_see(term, url):
    token = create_token(term.sign_in_learner())
    term.move_to("11 12:00")
    result = submit_file(url, "double.py", CORRECT_CODE, token=token)
    assert (result.exit_code, "--assignment hw2 -c double" in result.output) == (2, True)
    assert "for hw2" in submit_file(url, "double.py", CORRECT_CODE, "--assignment", "hw2").output
    term.move_to("16 12:00")  # hw1 has closed, and the exam has not been started
    assert "for hw2" in submit_file(url, "double.py", CORRECT_CODE).output
    for options in ([], ["--assignment", "exam"]):
        result = submit_file(url, "answer.py", NEGATE_CODE, *options)
        assert (result.exit_code, "negate" in result.output) == (2, False)
    assert "closed" in submit_file(url, "double.py", CORRECT_CODE, "--assignment", "hw1").output
    assert "empty" in submit_file(url, "double.py", "").output
    counts = [term.get_gradebook(name).count_attempts() for name in ("hw1", "hw2", "exam")]
    assert counts == [0, 2, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="requires a pseudo-terminal")
def test_prompt_does_not_echo_token_and_command_avoids_heavy_imports(term, url):
    token = create_token(term.sign_in_learner())
    assert "JUDGE_TOKEN" in submit_file(url, "double.py", CORRECT_CODE).output
    controller, terminal = os.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "judge", "submit", "double.py"]
    with subprocess.Popen(
        [*command, "--url", url],
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        output = b""
        while b"Your token" not in output and (chunk := os.read(process.stdout.fileno(), 65536)):
            output += chunk
        while process.poll() is None and _is_echo_enabled(terminal):
            pass
        os.write(controller, f"{token}\n".encode())
        output = (output + process.communicate(timeout=60)[0]).decode()
    os.close(controller)
    os.close(terminal)
    assert "attempt 1" in output
    assert not re.search(rf"{token}|sqlalchemy|flask", output)


def _is_echo_enabled(terminal):
    import termios

    return termios.tcgetattr(terminal)[3] & termios.ECHO


def test_plain_http_is_accepted_only_for_loopback():
    for origin in ("https://judge.example.edu", "http://localhost:8000", "http://[::1]:8000"):
        assert parse_origin(f"{origin}/a/hw1") == origin
    for host in ("judge.example.edu", "127.0.0.1.example.edu", "192.0.2.1"):
        with pytest.raises(InputError, match="plain http"):
            parse_origin(f"http://{host}")
    for text in ("judge.example.edu", "http://localhost@example.edu", "https://", "http://a:b", ""):
        with pytest.raises(InputError, match="--url"):
            parse_origin(text)
