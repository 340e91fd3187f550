# For engines that cannot run the host's own interpreter (macOS, Windows, another architecture),
# and for --image. The judge builds it, with this directory as the context.
ARG BASE=python:3.13-slim
FROM ${BASE}
# First, so that even what a failed build leaves can be found and removed.
ARG PURPOSE=""
LABEL judge.sandbox=image judge.sandbox.purpose=${PURPOSE}
USER 0:0
ARG REQUIREMENTS=""
RUN if [ -n "$REQUIREMENTS" ]; then python3 -m pip install --no-cache-dir $REQUIREMENTS; fi
# A base that has the judge installed also has its challenges' references.
RUN python3 -c "import os, sys; \
[os.chmod(path, 0o700) for directory in sys.path if os.path.isdir(directory + '/judge') \
for path in [directory + '/challenges'] if os.path.isdir(path)]"
# Official images ship without bytecode, and a read-only container could not write it.
RUN python3 -c "import compileall, sysconfig; \
compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
# Last, so that a new version of the judge reuses the slow layers above.
COPY . /opt/supervisor/sandbox/
RUN python3 -m compileall -q /opt/supervisor
