import numpy as np
import pandas as pd
import pytest
from small_tables import loans

from kdrra_opt import InputError
from kdrra_opt.tables.cells import read_cells
from kdrra_opt.tables.identifiers import is_free_text, is_identifier
from kdrra_opt.tables.parsing import parse_cells

X, y = loans(40)
CLEAN = X.assign(
    job=X.job.replace({"nurse": "Bäcker", "driver": "chef, café"}), debt=X.debt.mask(X.index == 3), ok=y
)
TEXT = CLEAN.to_csv(index=False)


def read(path, expected=("ok",), **options):
    return parse_cells(read_cells(path, expected), **options).reset_index(drop=True)


def read_text(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read(tmp_path / "t.csv", **options)


def assert_clean(table):
    pd.testing.assert_frame_equal(table, CLEAN, check_exact=True, check_column_type=False)


FORMS = {
    "plain": TEXT.encode(),
    "mark": TEXT.encode("utf-8-sig"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "german": CLEAN.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "quoted commas": CLEAN.to_csv(index=False, decimal=",").encode(),
    "bars": CLEAN.to_csv(index=False, sep="|", na_rep="N/A").encode(),
    "title": f"Loans of 2024\nExported,today\n\n{TEXT}".encode(),
    "separator line": ("sep=;\n" + CLEAN.to_csv(index=False, sep=";")).encode(),
    "empty rows": TEXT.replace("\n", "\n\n,,,,,\n", 5).encode(),
    "empty columns": TEXT.replace("\n", ",,\n").encode(),
    "spaces": CLEAN.to_csv(index=False, sep=";").replace(";", " ; ").encode(),
    "header again": (TEXT + TEXT.splitlines()[0]).encode(),
    "case": TEXT.replace("clerk", "CLERK", 2).replace(",ok", ",OK").encode(),
    "full stop": TEXT.replace("yes", "yes.", 3).encode(),
    "money": CLEAN.assign(income=X.income.map("${:,.2f}".format)).to_csv(index=False).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_files_as_people_save_them(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(FORMS[form])
    assert_clean(read(tmp_path / "t.csv"))


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        CLEAN.assign(debt=CLEAN.debt.round(3)).to_excel(
            book, sheet_name="Loans", index=False, startrow=3, startcol=1
        )
        book.sheets["Loans"]["A1"] = "Loans of 2024"
    pd.testing.assert_frame_equal(
        read(tmp_path / "t.xlsx"), CLEAN.assign(debt=CLEAN.debt.round(3)), check_column_type=False
    )


def test_two_likely_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="old", index=False)
        CLEAN[:5].to_excel(book, sheet_name="new", index=False)
    with pytest.raises(InputError, match="old, new: choose one with --sheet"):
        read(tmp_path / "t.xlsx")
    assert len(read_cells(tmp_path / "t.xlsx", ["ok"], "new")) == 5


@pytest.mark.parametrize(
    "word", ["São Paulo", "Genève", "Logroño", "Guë Rädä-Laçtösö", "Größe", "élevé", "€ 5 – x"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_a_few_accents_among_many_numbers(tmp_path, word, encoding):
    (tmp_path / "t.csv").write_bytes(TEXT.replace("Bäcker", word).encode(encoding))
    assert word in set(read(tmp_path / "t.csv").job)


@pytest.mark.parametrize(
    ("jobs", "encoding"),
    [
        ("бухгалтер водитель инженер", "cp1251"),
        ("λογιστής οδηγός μηχανικός", "cp1253"),
        ("מהנדס עצמאי מורה", "cp1255"),
        ("محاسب موظف متقاعد", "cp1256"),
        ("会社員 パート 自営業", "cp932"),
        ("회사원 자영업 공무원", "cp949"),
        ("公司职员 个体户 教师", "gb18030"),
    ],
)
def test_other_scripts_need_no_option(tmp_path, jobs, encoding):
    table = CLEAN.assign(job=np.resize(jobs.split(), len(CLEAN)))
    (tmp_path / "t.csv").write_bytes(table.to_csv(index=False).encode(encoding))
    assert read(tmp_path / "t.csv").job.tolist() == table.job.tolist()


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Łódź", "cp1250"), ("Győr", "cp1250"), ("Москва", "cp1251"), ("Muğla", "cp1254")],
)
def test_another_code_page_can_be_named(tmp_path, word, encoding):
    (tmp_path / "t.csv").write_bytes(TEXT.replace("Bäcker", word).encode(encoding, "replace"))
    assert word in set(read_cells(tmp_path / "t.csv", ["ok"], encoding=encoding).job)


@pytest.mark.parametrize(
    "text",
    ["id,a,ok\nx,1,y\nTotal,1,\n", "id,a,ok\n,[EUR],-\nx,1,y\n", "```csv\nid,a,ok\nx,1,y\n```\n"],
)
def test_totals_units_and_fences_are_no_applicants(tmp_path, text):
    assert read_text(tmp_path, text).to_numpy().tolist() == [["x", 1, "y"]]


def test_a_level_called_total_stays(tmp_path):
    assert read_text(tmp_path, "cover,a,ok\npart,1,y\ntotal,2,n\n").a.tolist() == [1, 2]


def test_parquet(tmp_path):
    CLEAN.astype({"grade": "category"}).to_parquet(tmp_path / "t.parquet")
    assert_clean(read(tmp_path / "t.parquet"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1 234", "12'500", "1,23,456.5"], [1234, 12500, 123456.5]),
        (["(12.5)", "−3", "4-", "+1e3", "1e+20"], [-12.5, -3, -4, 1000, 1e20]),
        (["7%", "12,5 %"], [0.07, 0.125]),
        (["0.125", "-", "€ 3"], [0.125, np.nan, 3]),
    ],
)
def test_numbers_however_written(tmp_path, cells, numbers):
    table = read_text(tmp_path, "v;ok\n" + "".join(f"{cell};yes\n" for cell in cells))
    np.testing.assert_array_equal(table.v, numbers)


def test_an_open_decimal_mark_is_settled_by_other_columns_or_the_user(tmp_path):
    with pytest.raises(InputError, match=r"row 2, column 'v': '1.250' could have thousands or decimals"):
        read_text(tmp_path, "v;ok\n1.250;yes\n900;no\n")
    assert read_text(tmp_path, "v;ok\n1.250;yes\n900;no\n", decimal=",").v.tolist() == [1250, 900]
    assert read_text(tmp_path, "v;w;ok\n1.250;0,5;yes\n900;1;no\n").v.tolist() == [1250, 900]
    assert read_text(tmp_path, "v,ok\n1.250,yes\n900,no\n").v.tolist() == [1.25, 900]


def test_levels_take_the_known_spelling(tmp_path):
    levels = {"a": [" Private", "?"], "b": ["01", "02"], "c": [False, True]}
    table = read_text(tmp_path, "a,b,c,d,ok\nprivate,01,TRUE,3+,yes\n?,02,false,1,no\n", levels=levels)
    assert table[["a", "b", "c", "d"]].to_numpy().tolist() == [
        [" Private", "01", True, "3+"],
        ["?", "02", False, "1"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,ok\n", "no rows"),
        ("a,a,ok\n1,2,x\n", "two columns named 'a'"),
        ("a,ok\n1,x\n2,5,y\n3,x\n", "row 3: 'y' stands in a column without a name"),
        (TEXT.replace(str(X.income[5]), "see note"), "row 7, column 'income': 'see note' is not a number"),
        ("a;ok\n1.5;x\n2,5;y\n", "is not a number like the others"),
    ],
    ids=range(6),
)
def test_unclear_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_damaged_and_absent_files(tmp_path, name):
    with pytest.raises(InputError, match="cannot read"):
        read(tmp_path / name)
    (tmp_path / name).write_bytes(bytes(range(256)) * 8)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_identifiers_and_free_text():
    numbers = pd.Series(np.random.default_rng(0).permutation(100) * 7)
    for name in ("id", "Loan ID", "customer_id", "CustomerId", ""):
        assert is_identifier(numbers.rename(name))
    for name in ("paid", "income", "valid"):
        assert not is_identifier(numbers.rename(name))
    assert not is_identifier((numbers % 5).rename("branch_id"))
    assert is_identifier(pd.Series(range(1001, 1101), name="case"))
    assert is_free_text(numbers.map("name {}".format))
    assert not is_free_text(X.job)
