import pandas as pd
import pytest

import fastpac as fp

SAME_TABLE = {
    "long": "candidate,score\nA,0.5\nB b,1\nA,0.25\n",
    "other columns": "Score, Item ,CANDIDATE\n0.5,1,A\n1,1,B b\n0.25,2,A\n",
    "decimal commas": "candidate;score\r\nA;0,5\r\nB b;1\r\nA;0,25\r\n",
    "quoted decimal commas": 'candidate,score\nA,"0,5"\n"B b",1\nA,"0,25"\n',
    "tabs": "candidate\tscore\nA\t0.5\nB b\t1\nA\t0.25",
    "title and blanks": "\ufeffRun 3, final\n\ncandidate,score\n,\nA,0.5\n\nB b,TRUE\nA,.25\n\n",
    "trailing separators": "candidate,score\nA,0.5,\nB b,1,\nA,0.25,\n",
    "no-break space": "candidate,score\nA\xa0,0.5\nB\xa0b,1\nA,0.25\n",
    "wide": "A,B b\n0.5,1\n0.25,\n",
    "wide with a gap": "A,B b\n0.5,\n0.25,1\n",
    "wide with items": "Item_ID,A,B b\n1,0.5,1\n2,0.25,\n",
    "wide with named items": "prompt,A,B b\nq1,0.5,1\nq2,0.25,\n",
    "wide with several ids": "task,seed,sample_id,A,B b\nx,0,1,0.5,1\nx,1,0,0.25,\n",
    "wide under a title like a header": "Results, May 2024\nA,B b\n0.5,1\n0.25,\n",
    "a huge cell": f'candidate,score,output\nA,0.5,"{"x" + chr(10) * 200_000}"\nB b,1,\nA,0.25,\n',
    "wide from pandas": ",A,B b\n0,0.5,1\n1,0.25,\n",
    "wide with a title": "Scores, 2026;;\n;;\nitem;A;B b\n1;0,5;1\n2;0,25;\n",
    "wide with a comma in its title": "Scores, final\n\nA,B b\n0.5,1\n0.25,\n",
    "wide with decimal commas": "sep=;\nA;B b\n0,5;1,0\n0,25;\n",
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        path = tmp_path / "scores.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return fp.read_scores(path, **options)

    return read_text


@pytest.mark.parametrize("form", SAME_TABLE)
def test_files_as_people_save_them(read, form):
    arms = read(SAME_TABLE[form])
    assert (arms.candidates, arms.means.tolist()) == (("A", "B b"), [0.375, 1])


def test_data_frames():
    long = pd.DataFrame({"Candidate": [7, 8, 7], "score": [0.5, 1, 0.25]})
    wide = pd.DataFrame({7: [0.5, 0.25], 8: [None, 1]}, index=["q", "q"])
    for frame in (long, wide):
        arms = fp.read_scores(frame)
        assert (arms.candidates, arms.means.tolist()) == ((7, 8), [0.375, 1])


def test_names_stay_text(read):
    text = 'candidate,score\nNA,1\n01,1\n1,1\n"a,""b""\nc",1\n'
    assert read(text).candidates == ("NA", "01", "1", 'a,"b"\nc')
    assert read("item,0.1,0.01\n1,1,0\n").candidates == ("0.1", "0.01")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("candidate,score\n", "no rows"),
        ("candidate,score\nA,1\n\nA,n/a\n", "row 4, column 'score': 'n/a'"),
        ("candidate,score\nA,1\nA,\n", "row 3, column 'score' is empty"),
        ("candidate,score\n,1\n", "row 2, column 'candidate' is empty"),
        ("candidate,score\nA,nan\n", "'nan' is not"),
        ("candidate,score\nA,0,5\n", "no header above"),
        ("candidate,score\nA,3\n", "row 2, column 'score' is 3.0, outside bounds"),
        ("candidate,score,Score\nA,1,0\n", "more than one column"),
        ('candidate,score\nA,"1,234"\n', "decimal or a number in thousands"),
        ("candidate;score\nA;0,5\nA;0.25\n", "one decimal mark"),
        ('candidate,score\n"A,1\nB,0\n', "not a regular table"),
        ("name,score\nA,1\nB,0\n", "named candidate and score"),
        ("name,accuracy\nA,1\nB,0\n", "named candidate and score"),
        ("0.5,1\n0.25,0\n", "no header"),
        ("A,B\n0.5,oops\n0.25,0\n", "'oops'"),
        ("model,q1,q2\ngpt,1,0\nllama,0,1\n", "named candidate and score"),
        ("arm,reward\n0,1\n1,0\n", "named candidate and score"),
        ("candidate,score,count\nA,1,90\nA,0,10\n", "weights"),
        ('candidate\tscore\n"Tis\t1\nB\t0\n"Tis\t1\n', "unbalanced quotes"),
        ("item,A,B,Average\n1,1,0,0.5\n2,1,1,1\n", "summarises"),
        ("item,A,B\n1,0,1\nMean,0,1\nsee notes,,\n", "summary row"),
        ("seed,A,B\n0.5,0,1\n", "named like items"),
        ("A,A\n1,0\n", "2 columns are named 'A'"),
        ("A,B\n1,\n0,\n", "'B' are missing"),
        ("n,A,B\n1,0,1\n2,0,1\n3,0,1\n4,0,1\n", "counts the rows"),
        ("item,A,B\n1,0,1\nMean,0,1\n", "summary row"),
        ("candidate,score\né,1\n".encode("latin-1"), "UTF-8"),
        ("candidate,score\nA,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_missing_file(tmp_path):
    with pytest.raises(fp.FastpacError, match="cannot read"):
        fp.read_scores(tmp_path / "absent.csv")


def test_headers_that_look_like_something_else(read):
    assert read("\N{THUMBS UP SIGN},max,mean\n1,0,0\n").n_arms == 3
    assert read("baseline,0.1,0.5\n1,0,1\n").candidates == ("baseline", "0.1", "0.5")
    assert read("My results\na,b,c\n1,0,1\n1,,\n0,,\n").candidates == ("a", "b", "c")
