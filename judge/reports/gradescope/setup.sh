#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
umask 022 # submissions run as other users, and must be able to import Python's own modules
cd /autograder/source

export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install -y --no-install-recommends ca-certificates libseccomp2 python3-pip

# Ubuntu 22.04 has Python 3.10. uv fetches the version that the challenge was published with.
python3 -m pip install --no-cache-dir --upgrade --target /opt/judge/uv uv
export PATH="/opt/judge/uv/bin:$PATH" UV_PYTHON_INSTALL_DIR=/opt/judge/python UV_NO_CACHE=1
python=/opt/judge/venv/bin/python
uv venv --python "$(cat python-version)" /opt/judge/venv
uv pip install --python "$python" --compile-bytecode -r requirements.txt

"$python" -m compileall -q lib
PYTHONPATH=lib "$python" -c "import judge.reports.gradescope.run"
