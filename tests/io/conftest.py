import pytest

import fastpac as fp


@pytest.fixture
def save(tmp_path):
    def save_text(text, name="scores.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save_text


@pytest.fixture
def read(save):
    return lambda text, **options: fp.read_scores(save(text), **options)


@pytest.fixture
def means():
    return lambda arms: pytest.approx(dict(zip(arms.candidates, arms.means.tolist(), strict=True)))
