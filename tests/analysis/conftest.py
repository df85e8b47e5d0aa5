import pytest

from tokengraft._analysis.bundled import whole_sample


@pytest.fixture
def folder_of(tmp_path):
    """Writes a folder of text files. A language given as a string takes that language of the sample."""

    def write(name, **languages):
        (tmp_path / name).mkdir()
        for language, lines in languages.items():
            lines = whole_sample()[lines] if isinstance(lines, str) else lines
            (tmp_path / name / f"{language}.txt").write_text("\n".join(lines), encoding="utf-8")
        return str(tmp_path / name)

    return write
