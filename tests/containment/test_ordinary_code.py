"""Legitimate submissions work with every guard enabled."""

import sys

import pytest

from tests.containment.judges import ALLOWED, build_probe, build_spec
from tests.engine import remove_interpreter_image

ORDINARY_PROGRAMS = {
    "linear algebra": """
        import numpy as np
        a = np.random.default_rng(0).normal(size=(300, 300))
        assert np.allclose(a @ np.linalg.solve(a, np.eye(300)), np.eye(300))
        np.linalg.svd(a), np.linalg.eigh(a @ a.T), np.linalg.lstsq(a, a[0]), np.fft.fft(a)
    """,
    "the rest of numpy": """
        import numpy as np, numpy.ma, numpy.polynomial, numpy.testing, numpy.typing
        np.testing.assert_allclose(np.polyfit([0, 1], [1, 3], 1), [2, 1])
        assert np.ones(20_000_000).sum() == 20_000_000
    """,
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(40) as pool:
            assert list(pool.map(lambda n: time.sleep(0.05) or n, range(40))) == list(range(40))
    """,
    "temporary files": """
        import numpy as np, pathlib, shutil, tempfile
        with tempfile.TemporaryDirectory() as directory, tempfile.NamedTemporaryFile() as file:
            np.save(file, np.arange(3))
            file.flush(), os.fsync(file.fileno())
            shutil.copyfile(file.name, copy := pathlib.Path(directory, 'copy.npy'))
            assert np.load(copy, mmap_mode='r+').sum() == 3
            pathlib.Path('plain.txt').touch()
        with tempfile.TemporaryFile() as file:
            file.write(b'text')
    """,
    "the standard library": """
        import importlib
        importlib.invalidate_caches()
        import bz2, csv, dataclasses, datetime, decimal, doctest, fractions, gzip, hashlib, json
        import logging, lzma, sqlite3, statistics, unicodedata, unittest, uuid
        sqlite3.connect(':memory:').execute('create table t (x)')
        assert 'é'.encode('cp1252') and hashlib.sha256().digest() and uuid.uuid4()
        assert datetime.datetime.now() and os.cpu_count() and os.getcwd()
    """,
}
SCIENTIFIC_PROGRAM = """
    import io, matplotlib.pyplot as plt, pandas as pd
    from scipy import linalg, optimize, stats
    table = pd.read_csv(io.StringIO('day,x\\n2024-03-01,1\\n2024-03-01,3'), parse_dates=['day'])
    assert table.groupby('day').x.mean().iloc[0] == 2 and str(table.describe())
    assert table.day.dt.tz_localize('Europe/Paris').iloc[0].utcoffset().seconds == 3600
    table.to_csv('table.csv')
    assert stats.norm.ppf(0.5) == 0 and linalg.det([[2, 0], [0, 2]]) == 4
    assert optimize.minimize(lambda x: (x[0] - 1) ** 2, [0]).success
    table.plot(x='day', y='x', title=r'$\\sigma^2$')
    plt.savefig('plot.png'), plt.savefig('plot.svg'), plt.show()
"""


def assert_passes(judge, body, **spec_keys):
    # Catch no exception, so that a failure shows its traceback.
    source = build_probe(body).replace("(OSError, ImportError, MemoryError)", "()")
    case = judge.grade_source(source, build_spec({"expect": ALLOWED}, **spec_keys)).cases[0]
    assert case.verdict == "passed", case


@pytest.mark.parametrize("name", ORDINARY_PROGRAMS)
def test_ordinary_code_works(judge, name):
    assert_passes(judge, ORDINARY_PROGRAMS[name])


def test_declared_packages_work(current_user_judge):
    packages = ["matplotlib", "pandas", "scipy"]
    if current_user_judge.backend == "docker":
        current_user_judge.cleanup_callbacks.append(
            lambda: remove_interpreter_image(sys.executable, packages=packages)
        )
    assert_passes(current_user_judge, SCIENTIFIC_PROGRAM, packages=packages, limits={"time": "10s"})
