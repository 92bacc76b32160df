"""Tables in their three shapes and four containers."""

import csv
import io
import zipfile
from functools import partial

import openpyxl
import pandas as pd
import pytest
from label_files import read_written
from pictures import contents, put

from fewtag import FewtagError
from fewtag.formats import text
from fewtag.formats.locate import locate_images
from fewtag.labels.table import Answer

PETS = {"a.jpg": {"cat", "dog"}, "b.jpg": {"dog"}, "c.jpg": set()}
YES, NO, UNKNOWN, UNLISTED = Answer.YES, Answer.NO, Answer.UNKNOWN, Answer.UNLISTED


@pytest.fixture
def read(tmp_path):
    return partial(read_written, tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        "image,cat,dog\na.jpg,1.00e+00,1\nb.jpg,0,1.0\nc.jpg,0,0\n",
        "filename, cat, dog\na.jpg, 1, 1\nb.jpg, 0, 1\nc.jpg, 0, 0\n",
        "\ufeffPets;;\r\n\r\nFoto;cat;dog\r\na.jpg;TRUE;yes\r\n;;\r\nb.jpg;FALSE;Yes\r\nc.jpg;false;no\r\n",
        "Exported, 2024\nimage\tcat\tdog\na.jpg\tx\tX\nb.jpg\t\tx\nc.jpg\n",
        ",image,cat,dog,is_valid,note\n0,a.jpg,1,1,True,\n1,b.jpg,-1,1,False,old\n2,c.jpg,-1,-1,False,\n",
        "Unnamed: 0,id,path,cat,dog\n0,1,x\\a.jpg,1,1\n1,0,x\\b.jpg,0,1\n2,1,x\\c.jpg,0,0\n",
        "image,label\na.jpg,cat\nb.jpg,dog\nA\\..\\a.jpg,dog\nc.jpg,\n",
        "image,label,answer\na.jpg,cat,yes\nb.jpg,dog,1\na.jpg,dog,y\nc.jpg,dog,no\n",
        "Bild;Schlagworte\na.jpg;cat|dog\nb.jpg;dog\nc.jpg;\n",
        "image,labels\na.jpg,\"['cat', 'dog']\"\nb.jpg,['dog']\nc.jpg,[]\n",
        "image,labels\na.jpg,['cat' 'dog']\nb.jpg,['dog']\nc.jpg,[]\n",
        "a.jpg,cat,dog\nb.jpg,dog\nc.jpg\n",
        "My pets\n\na.jpg;cat;dog\nb.jpg;dog;\nc.jpg;;\n",
        "gs://bucket/x/a.jpg,cat;dog\ngs://bucket/x/b.jpg,dog\ngs://bucket/c.jpg,\n",
        "TRAIN,gs://b/a.jpg,cat,dog\nUNASSIGNED,gs://b/b.jpg,dog\ntest,gs://b/c.jpg\n",
        "cat,a.jpg\ndog,b.jpg\ndog,a.jpg\n,c.jpg\n",
        "id,url,tags,taken,width\n1,https://x.invalid/a.jpg?s=1,cat;dog,2024-01-02,640\n"
        "2,https://x.invalid/b.jpg,dog,2024-01-03,9\n3,https://x.invalid/c.jpg,,,9\n",
        "annotation_id,annotator,choice,created_at,id,image,lead_time\n"
        '1,1,"{""choices"":[""cat"",""dog""]}",2024-01-02T10:00,1,a.jpg,1.5\n'
        "2,1,dog,2024-01-02T10:01,2,b.jpg,1\n3,1,,2024-01-02T10:02,3,c.jpg,2\n",
        'File Name,Keywords,Rating\na.jpg,"cat, dog",5\nb.jpg,dog,4\nc.jpg,,3\n',
    ],
)
def test_every_shape_reads_alike_however_it_was_saved(read, content):
    assert contents(read(content)) == PETS


@pytest.mark.parametrize(
    ("content", "hints", "answers"),
    [
        ("image,a,b\n1.jpg,1,\n2.jpg,0,?\n", {}, [[YES, UNKNOWN], [NO, UNKNOWN]]),
        (
            "image,a,b\n1.jpg,x,\n2.jpg,,x\n3.jpg,,\n",
            {},
            [[YES, UNLISTED], [UNLISTED, YES], [NO, NO]],
        ),
        ("image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n", {"minus-one": "no"}, [[YES, UNKNOWN], [NO, YES]]),
        (
            "image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n",
            {"minus-one": "unknown"},
            [[YES, NO], [UNKNOWN, YES]],
        ),
        ("ImageID,LabelName,Confidence\n1,a,1\n2,b,0\n", {}, [[YES, UNKNOWN], [UNKNOWN, NO]]),
        ("image,tag,hat\n1.jpg,1,0\n", {}, [[YES, NO]]),
    ],
)
def test_yes_no_and_unknown(read, content, hints, answers):
    assert read(content, **hints).answers.tolist() == answers


@pytest.mark.parametrize(
    ("content", "cause", "hints", "labels"),
    [
        (
            "image,a,b\n1.jpg,1,0\n2.jpg,-1,1\n",
            "--read minus-one=no",
            {"minus-one": "no"},
            ["a", "b"],
        ),
        (
            "image,labels\n1.jpg,a b\n2.jpg,a\n3.jpg,b\n",
            "separator=none",
            {"separator": "none"},
            ["a b", "a", "b"],
        ),
        (
            "id,tags\n1,traffic light\n",
            "separator=space",
            {"separator": "space"},
            ["traffic", "light"],
        ),
        ('image,labels\n1.jpg,"a, b"\n', "'separator=,'", {"separator": ","}, ["a", "b"]),
        (
            "image,type,colour\n1.jpg,hat,red\n",
            "--read labels=",
            {"labels": "type,Colour"},
            ["hat", "red"],
        ),
        ("left,right,labels\n1.jpg,2.jpg,a\n", "--read image=", {"image": "right"}, ["a"]),
        (
            "image,a,b\n1.jpg,1,1\n2.jpg,ye,0\n",
            "line 3 has 'ye' under 'a'",
            {"labels": "b"},
            ["b"],
        ),
        (
            "File,Species,Dark,Empty\na.jpg,fox,true,false\n",
            "--read labels=Species,Dark,Empty",
            {"labels": "Species,Dark,Empty"},
            ["fox", "Dark", "Empty"],
        ),
        (
            "image,type,colour,tags\na.jpg,hat,red,wool;warm\n",
            "--read labels=type,colour,tags",
            {"labels": "type,colour,tags"},
            ["hat", "red", "wool", "warm"],
        ),
        (
            "image,labels,Is blurry\na.jpg,cat,1\nb.jpg,dog,0\n",
            "--read 'labels=labels,Is blurry'",
            {"labels": "labels,Is blurry"},
            ["cat", "dog", "Is blurry"],
        ),
        (
            "image,label1,label2\na.jpg,cat,dog\nb.jpg,dog,\n",
            "--read labels=label1,label2",
            {"labels": "label1,label2"},
            ["cat", "dog"],
        ),
        (
            "image,front,back,size\na.jpg,ok,dent,3\nb.jpg,rust,ok,4\n",
            "'front' and 'back'",
            {"labels": "front,back,size"},
            ["front: ok", "back: dent", "size: 3", "front: rust", "back: ok", "size: 4"],
        ),
        (
            "Datei;Käfer;Blüte\na.jpg;vorhanden;fehlt\nb.jpg;fehlt;fehlt\n",
            "only 'vorhanden' and 'fehlt'.*--read yes=WORD",
            {"yes": "Vorhanden", "no": "fehlt"},
            ["Käfer", "Blüte"],
        ),
        ("image,weld\na.jpg,OK\nb.jpg,NOK\n", "--read yes=", {"yes": "ok", "no": "nok"}, ["weld"]),
        ("image,weld\na.jpg,OK\nb.jpg,NOK\n", "labels=weld", {"labels": "weld"}, ["OK", "NOK"]),
        ("image,a,b\n1.jpg,✓,x\n", "both ticks and x", {"no": "x"}, ["a", "b"]),
        ("image,a,b\n1.jpg,1,0\n2.jpg,0,2\n", "line 3 has '2' under 'b'", {"yes": "2"}, ["a", "b"]),
        (
            'image,labels\n1.jpg,"[1,0,1]"\n',
            "line 2 has a vector of 3.*--read names=",
            {"names": "cat,dog,eel"},
            ["cat", "eel"],
        ),
        (
            "image,labels\n1.jpg,Animals|Dog\n2.jpg,Animals|Cat\n",
            "may be one label or several",
            {"separator": "none"},
            ["Animals|Dog", "Animals|Cat"],
        ),
    ],
)
def test_an_ambiguous_table_names_the_flag_that_settles_it(read, content, cause, hints, labels):
    with pytest.raises(FewtagError, match=cause):
        read(content)
    assert read(content, **hints).labels == labels


def test_kaggle_joins_by_spaces_and_other_tables_do_not(read):
    kaggle = "image_name,tags,is_valid\nt0,haze primary,True\nt1,clear primary water,False\n"
    table = read(kaggle + "t2,clear primary,False\nt3,haze water,True\n")
    assert (table.labels, "space" in table.how) == (["haze", "primary", "clear", "water"], True)
    names = ["navy blue", "blue", "hot dog", "dog", "traffic light"]
    assert read("image,labels\n" + "".join(f"{n}.jpg,{n}\n" for n in names)).labels == names


def test_a_yes_and_a_no_for_one_pair_is_refused(read):
    with pytest.raises(FewtagError, match="both a yes and a no for 'cat'"):
        read("image,label,answer\na.jpg,cat,yes\na.jpg,Cat,no\n")


def workbook(sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_workbooks(read):
    marks = [
        ["Pets"],
        [],
        ["image", "cat", "dog"],
        ["a.jpg", True, 1],
        ["b.jpg", False, 1.0],
        ["c.jpg", 0, 0],
    ]
    numbers = [["image", "labels"], ["a.jpg", 2024], ["b.jpg", "007"]]
    assert contents(read(workbook({"Notes": [["hello"]], "P": marks}), "t.xlsx")) == PETS
    with pytest.raises(FewtagError, match="--read sheet=NAME"):
        read(both := workbook({"P": marks, "N": numbers}), "t.xlsx")
    assert read(both, "t.xlsx", sheet="n").labels == ["2024", "007"]
    with pytest.raises(FewtagError, match=r"B2 holds =1\+1"):
        read(workbook({"F": [["image", "labels"], ["a.jpg", "=1+1"]]}), "t.xlsx")
    with pytest.raises(FewtagError, match="not a sound workbook"):
        read("image,labels\n", "t.xlsx")


def test_a_workbook_expands_no_entity_and_no_bomb(read, monkeypatch):
    source = zipfile.ZipFile(io.BytesIO(workbook({"S": [["image", "labels"], ["a.jpg", "cat"]]})))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            data = source.read(name)
            if b">cat<" in data:
                data = b'<!DOCTYPE x [<!ENTITY e "dog">]>' + data.split(b"?>")[-1].replace(
                    b">cat<", b">&e;<"
                )
            archive.writestr(name, data)
        archive.writestr("padding", bytes(200_000))
    with pytest.raises(FewtagError, match="not a sound workbook"):
        read(file.getvalue(), "t.xlsx")
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 100_000)
    with pytest.raises(FewtagError, match="over the limit"):
        read(file.getvalue(), "t.xlsx")


@pytest.mark.parametrize(
    "columns",
    [
        {"labels": [["cat", "dog"], ["dog"], []]},
        {"cat": [True, False, False], "dog": [1.0, 1.0, 0.0]},
    ],
)
def test_parquet_and_json_records_as_pandas_writes_them(read, columns):
    frame = pd.DataFrame({"file_name": list(PETS), **columns}, index=[1, 0, 7])
    assert contents(read(frame.to_parquet(), "t.parquet")) == PETS
    assert contents(read(frame.to_json(orient="records", lines=True), "metadata.jsonl")) == PETS
    assert contents(read(frame.to_json(orient="records"), "t.json")) == PETS


def test_hugging_face_metadata_has_no_standard_label_column(read):
    line = '{"file_name": "a.jpg", "text": "a cat, asleep", '
    line += '"objects": {"category": [3, 3], "area": [9, 8]}}\n'
    with pytest.raises(FewtagError, match="--read labels=COLUMN"):
        read(line, "metadata.jsonl")
    assert read(line, "metadata.jsonl", labels="objects.category").labels == ["3"]
    with pytest.raises(FewtagError, match="line 2 has no 'labels'"):
        read('{"image": "a.jpg", "labels": ["cat"]}\n{"image": "b.jpg"}\n', "t.jsonl")


def with_cell(cell):
    csv.writer(file := io.StringIO()).writerows([["image", "labels"], ["a.jpg", cell]])
    return file.getvalue()


@pytest.mark.parametrize(
    "cell",
    [
        "['cat' 'hot dog']",
        "['cat'\n 'hot dog']",
        '["cat","hot dog"]',
        "('cat', 'hot dog')",
        "{'cat', 'hot dog'}",
        "'cat', 'hot dog'",
        "[cat, hot dog]",
        '{cat,"hot dog"}',
        'c("cat", "hot dog")',
        "array(['cat', 'hot dog'], dtype=object)",
        "[np.str_('cat'), np.str_('hot dog')]",
        "{'cat': 1, 'eel': 0, 'hot dog': True}",
    ],
)
def test_a_list_in_a_cell_is_parsed(read, cell):
    assert read(with_cell(cell)).labels == ["cat", "hot dog"]


@pytest.mark.parametrize(
    "cell",
    [
        *("[1,0,1]", "[1 0 1]", "[1. 0. 1.]", "1;0;1", "(True, False)", "[0.9, 0.1]"),
        *("tensor([1, 0])", "[['cat'], ['dog']]", "[{'name': 'cat'}]", "{'cat': 0.9}"),
        *(
            "['cat', 'do",
            "['cat' ... 'dog']",
            "[('cat', 3)]",
            "{cat: 1, dog: 0}",
            "1 0 1",
            "cat:1;dog:0",
        ),
    ],
)
def test_other_structure_in_a_cell_is_never_a_name(read, cell):
    with pytest.raises(FewtagError, match=r"line 2.*(vector of|not a flat list|its answer)"):
        read(with_cell(cell))


def test_brackets_may_be_part_of_a_name(read):
    for name in ("(none)", "[old] lid", "cat (wild)"):
        assert read(with_cell(name)).labels == [name]
    assert read(with_cell("[1,0];")).labels == ["[1,0]"]
    assert read(with_cell("[2, 7]"), names="a,b,c,d,e,f,g,h").labels == ["c", "h"]


def test_structure_in_a_record_is_never_a_name(read):
    for labels in ([1, 0, 1], [{"name": "cat"}], [["cat"]]):
        with pytest.raises(FewtagError, match=r"vector of|not a flat list"):
            read([{"image": "a.jpg", "labels": labels}], "t.json")
    table = read([{"image": "a.jpg", "labels": {"cat": True, "dog": False}}], "t.json")
    assert (table.labels, table.answers.tolist()) == (["cat", "dog"], [[YES, NO]])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
def test_german_excel(read, encoding):
    table = read("Datei;Käfer;Blüte\r\na.jpg;WAHR;FALSCH\r\n".encode(encoding))
    assert (table.labels, table.answers.tolist()) == (["Käfer", "Blüte"], [[YES, NO]])


@pytest.mark.parametrize(
    "pair",
    [
        "VRAI/FAUX",
        "oui/non",
        "VERDADERO/FALSO",
        "Sí/No",
        "VERO/FALSO",
        "sim/não",
        "WAAR/ONWAAR",
        "ja/nein",
        "J/N",
        "PRAWDA/FAŁSZ",
        "tak/nie",
        "SANT/FALSKT",
        "TOSI/EPÄTOSI",
        "IGAZ/HAMIS",
        "ИСТИНА/ЛОЖЬ",
        "DOĞRU/YANLIŞ",
        "✓/✗",
    ],
)
def test_yes_and_no_in_the_languages_of_europe(read, pair):
    table = read("Foto;rost\na.jpg;{}\nb.jpg;{}\n".format(*pair.split("/")))
    assert (table.labels, table.answers.tolist()) == (["rost"], [[YES], [NO]])


def test_two_kinds_of_thing_are_no_yes_and_no(read):
    assert read("File,Species\na.jpg,fox\nb.jpg,owl\n").labels == ["fox", "owl"]
    assert (
        read("image,material\na.jpg,faux\nb.jpg,leather\nc.jpg,wool\nd.jpg,faux\n").labels[0]
        == "faux"
    )
    assert read("IMAGE\\LABEL\tsim\tsea\na\t1\t0\n").labels == ["sim", "sea"]
    assert read("image,label,label_id\na.jpg,fox,0\nb.jpg,owl,1\n").labels == ["fox", "owl"]
    assert read("id,label\na,0\nb,1\n").labels == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "hints"),
    [
        ("File,RelativePath,Species\n1.jpg,CamA,fox\n1.jpg,CamB,owl\n", {}),
        ("RootFolder,File,RelativePath,Species\nx,1.jpg,CamA\\,fox\nx,1.jpg,CamB\\,owl\n", {}),
        ("Directory,FileName,Keywords\n./CamA,1.jpg,fox\n./CamB,1.jpg,owl\n", {}),
        ("Folder,File,Species\nD:\\trip\\CamA,1.jpg,fox\nD:\\trip\\CamB,1.jpg,owl\n", {}),
        ("file,path,label\n1.jpg,CamA,fox\n1.jpg,CamB,owl\n", {}),
        ("FileName,SourceFile,Keywords\n1.jpg,CamA/1.jpg,fox\n1.jpg,CamB/1.jpg,owl\n", {}),
        ("File,Folder,Species\nCamA/1.jpg,CamA,fox\nCamB/1.jpg,CamB,owl\n", {}),
        ("File,Camera,Species\n1.jpg,CamA,fox\n1.jpg,CamB,owl\n", {"labels": "Species"}),
        ("File,Camera,Species\n1.jpg,CamA,fox\n1.jpg,CamB,owl\n", {"folder": "Camera"}),
    ],
)
def test_one_name_in_two_folders_is_two_pictures(read, tmp_path, content, hints):
    put(tmp_path, {"CamA/1.jpg": "a", "CamB/1.jpg": "b"})
    table = locate_images(read(content, **hints), tmp_path)
    assert [row.image.read_text() for row in table.rows] == ["a", "b"]
    assert (table.labels, table.present.tolist()) == (["fox", "owl"], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("File,RelativePath,Species\n1.jpg,CamA,fox\n1.jpg,CamB,owl\n", "there is no file"),
        ("gs://b/CamA/1.jpg,fox\ngs://b/CamB/1.jpg,owl\n", "both lead to"),
    ],
)
def test_a_missing_picture_is_not_taken_for_its_namesake(read, tmp_path, content, cause):
    with pytest.raises(FewtagError, match=cause):
        locate_images(read(content), put(tmp_path, {"CamB/1.jpg": ""}))


def test_the_label_may_be_the_folder_too(read, tmp_path):
    put(tmp_path, {"fox/1.jpg": "a", "owl/1.jpg": "b"})
    table = read("image,label\n1.jpg,fox\n1.jpg,owl\n")
    assert [row.image.read_text() for row in table.rows] == ["a", "b"]
    assert table.labels == ["fox", "owl"]


def test_a_table_without_a_header(read, tmp_path):
    put(tmp_path, {"copy/car/a.jpg": "car", "copy/bus/a.jpg": "bus"})
    table = locate_images(read("gs://bucket/car/a.jpg,car\ngs://bucket/bus/a.jpg,bus\n"), tmp_path)
    assert [row.image.read_text() for row in table.rows] == table.labels == ["car", "bus"]
    assert [row.split for row in read("TEST,a.jpg,car\n,b.jpg,bus\n").rows] == ["test", ""]
    assert read("train,a.jpg\ntrain,b.jpg\n").labels == ["train"]
    assert len(read("a.jpg,car\nb.jp,bus\nc.jpg,car\n").rows) == 3
    assert read(workbook({"S": [["a.jpg", "car"]]}), "t.xlsx").labels == ["car"]
    for content in ("a.jpg,1,0\n", "a.jpg,yes\n", "a.jpg,10,20,30,40,car\n"):
        with pytest.raises(FewtagError, match="no header to say what its answers or numbers mean"):
            read(content)


@pytest.mark.parametrize(
    "document",
    [
        {"a.jpg": ["cat", "dog"], "b.jpg": "dog", "c.jpg": []},
        {name: {"labels": sorted(labels), "width": 640} for name, labels in PETS.items()},
        {name: {pet: pet in labels for pet in ("cat", "dog")} for name, labels in PETS.items()},
        "".join(f'{{"image": "{one}", "tags": "{";".join(PETS[one])}"}}\n' for one in PETS),
    ],
)
def test_json_by_image(read, document):
    assert contents(read(document, "t.json")) == PETS


def test_json_by_label(read):
    table = read({"cat": ["a.jpg"], "dog": ["a.jpg", "b.jpg"]}, "t.json")
    assert table.answers.tolist() == [[YES, YES], [Answer.UNFILED, YES]]


@pytest.mark.parametrize(
    ("document", "seen"),
    [
        ({"a.jpg1234": {"filename": "a.jpg", "regions": []}}, "keys 'a.jpg1234', as VIA writes"),
        ({"_via_settings": {}, "_via_img_metadata": {}}, "'_via_settings'.*as VIA writes"),
        ({"version": 1, "items": [{"id": "a"}]}, "an object with the keys 'version', 'items'"),
        ({"images": [], "annotations": [{"caption": "a cat"}]}, "keys 'images', 'annotations'"),
        ([["a.jpg", "cat"]], r"a list that starts with \['a.jpg', 'cat'\]"),
        ("3", "a single value"),
    ],
)
def test_json_of_an_unknown_shape_is_described(read, document, seen):
    with pytest.raises(FewtagError, match=seen):
        read(document, "t.json")
