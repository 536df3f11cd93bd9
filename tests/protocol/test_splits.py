import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.protocol.splits import SPLITS, default_split, read_split, with_dev
from tests.layouts import write_workbook


def from_file(folder, text, encoding="utf-8"):
    (folder / "split.txt").write_bytes(text.encode(encoding))
    return read_split(str(folder / "split.txt"))


@pytest.mark.parametrize(
    ("name", "dev", "test"),
    [("easycom", [12], [1, 2, 3]), ("easycom_fixed", [], [1, 2, 3]), ("easycom_publisher", [4, 12], [10, 11])],
)
def test_the_named_easycom_splits(name, dev, test):
    expected = {f"Session_{n}": "dev" if n in dev else "test" if n in test else "train" for n in range(1, 13)}
    assert read_split(name) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        '{"Train": ["café 1"], "val": ["b"], "test": ["c"]}',
        "recording,split\r\ncafé 1,train\r\n,\r\nb,dev\r\nc,test\r\n",
        '# by hand\n"café 1";"TRAIN";\n"b";"validation";\n"c";"test";',
        ',Split,minutes,Recording\n,train,"1,5",café 1\n,dev,2,b\n,test,,c',
        "café 1\ttrain\n  b  dev\n\nc test",
        'recording,notes,split\ncafé 1,"first\ntry",train\nb,x,dev\nc,,test',
        "#,recording,split\n1,café 1,train\n2,b,dev\n3,c,test",
        "recording;notes;split\ncafé 1;Ana, Ben, Cy, Di;train\nb;x;dev\nc;;test",
        "My splits,\nsession,minutes,split\ncafé 1,3,train\nb,1,dev\nc,2,test",
        "My splits\ncafé 1; train\nb; dev\nc; test",
    ],
)
def test_a_users_file_in_any_ordinary_form(tmp_path, text, encoding):
    assert from_file(tmp_path, text, encoding) == {"café 1": "train", "b": "dev", "c": "test"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"train": ["a"], "test": ["a"]}', "a is in both train and test"),
        ("a,train\na,dev", "a is in both"),
        ('{"train": "a"}', "expected"),
        ('{"tset": ["a"]}', "'tset' is not train, dev or test"),
        ('{"train": ["a"', "not valid JSON"),
        ("a,train\nb", "line 2 .* only 'b'"),
        ("a,trian\nb,dev", "line 1 .*'trian' is not"),
        ("id,session,split\n1,3,train", "columns id, session could each"),
        ("", "names no recording"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(FloorjaxError, match=f"split.txt: .*{message}"):
        from_file(tmp_path, text)


def test_numbers_and_any_script_are_names(tmp_path):
    assert from_file(tmp_path, '{"train":[1,2],"dev":[3.10]}') == {"1": "train", "2": "train", "3.10": "dev"}
    assert from_file(tmp_path, ",test\n".join(["Иван", "e\u0301", ""])) == {"Иван": "test", "é": "test"}
    workbook = write_workbook(tmp_path / "s.ods", notes=[["none"]], splits=[["Recording", "Split"], [1, "dev"]])
    assert read_split(str(workbook)) == {"1": "dev"}


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(FloorjaxError, match=r"neither a file nor a named split .*easycom_fixed"):
        read_split("easycomm")


@given(st.dictionaries(st.text("a1_. -é", max_size=8).map("S{}1".format), st.sampled_from(SPLITS), min_size=1))
def test_a_written_split_comes_back(tmp_path_factory, split):
    members = {its: [name for name in split if split[name] == its] for its in SPLITS}
    for text in (json.dumps(members), "\n".join(map(",".join, split.items()))):
        assert from_file(tmp_path_factory.getbasetemp(), text) == split


@given(st.integers(1, 40))
def test_dev_is_a_fifth_of_the_training_groups_and_keeps_them_whole(count):
    groups = {f"{video}-{clip}": str(video) for video in range(count) for clip in "ab"}
    split = with_dev(dict.fromkeys(groups, "train") | {"held": "test"}, groups | {"held": "other"})
    assert split.pop("held") == "test" and split == default_split(dict(reversed(groups.items())))
    assert list(split.values()).count("dev") == 2 * max(1, count // 5)
    assert all(split[f"{video}-a"] == split[f"{video}-b"] for video in range(count))
