import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import bellmark as bm
from bellmark.sources.table_reader import open_table

HEADER = "state,action,next_state,probability,reward"
CLEAN = f"""{HEADER},terminated
café,run,café,0.75,1200.5,false
café,run,worn,0.25,1200.5,false
worn,run,scrap,1,-50,true
"""
VALUE = (1200.5 + 0.9 * 0.25 * -50) / (1 - 0.9 * 0.75)
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **settings):
        (path := tmp_path / "model.csv").write_bytes(text.encode(encoding))
        return bm.load(path, **settings)

    return load


def value(mdp):
    return bm.solve(mdp).start_value


def check(mdp):
    assert mdp.states.texts() == ["café", "worn", "scrap"]
    assert value(bm.load(mdp, gamma=0.9)) == pytest.approx((VALUE - 50) / 2)


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"$1,200.50"'),
    "fractions": CLEAN.replace("0.75", "3/4").replace("0.25", "25%"),
    "accountants": CLEAN.replace("-50", "(50)"),
    "minus sign": CLEAN.replace("-50", "−50"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.split()),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "title": 'Machine "B, 2026\n\n' + CLEAN,
    "comment": CLEAN + "# checked\n",
    "final separators": CLEAN.replace("\n", ",\n"),
    "header in words": CLEAN.replace(HEADER, "State,ACTION,Next State,Probability ,Reward ($)"),
    "other names": CLEAN.replace(HEADER + ",terminated", "s,a,s',prob,r,done"),
    "wrapped header": CLEAN.replace("next_state", '"Next\nstate"').replace("reward", '"R\n($)"'),
    "inches": CLEAN.replace("run", '5" run'),
    "quoted comment": CLEAN.replace("\nworn", '\n# the 5" and "big" ones\nworn'),
    "flags": CLEAN.replace("false", "").replace("true", "YES"),
    "label case": CLEAN.replace("run,worn", "Run,Worn")
    .replace("worn,run", "worn,RUN")
    .replace("Worn", "worn"),
    "state case": CLEAN.replace("run,worn", "run,WORN"),
    "separate accent": CLEAN.replace("run,café", "run,cafe\u0301"),
    "costs": CLEAN.replace("reward", "cost").replace("1200", "-1200").replace("-50", "50"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_files_as_people_save_them(load, text):
    check(load(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    check(load(CLEAN, encoding))


def test_frames_and_parquet(tmp_path):
    frame = pl.read_csv(io.StringIO(CLEAN))
    frame.write_parquet(tmp_path / "a [1].PARQUET")
    pandas = pd.read_csv(io.StringIO(CLEAN))
    categories = frame.with_columns(pl.col(pl.String).cast(pl.Categorical))
    for table in (
        frame,
        frame.lazy(),
        categories,
        frame.to_dicts(),
        pandas,
        pandas.set_index(["state", "action"]),
    ):
        check(bm.from_table(table))
    check(bm.load(tmp_path / "a [1].PARQUET"))


def test_the_model_and_the_users_frame_are_independent():
    frame = pd.DataFrame([(0, 0, 0, 0.333333, 1.0)] * 3, columns=HEADER.split(","))
    mdp = bm.from_table(frame)
    assert frame["probability"].tolist() == [0.333333] * 3
    frame.loc[:, "probability"] = 0.0
    assert mdp.probability.sum() == pytest.approx(1, abs=1e-15)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                sheet.write_row(row + 2, 1, cells)
    return path


def test_a_workbook_keeps_every_digit_and_names_its_own_rows(tmp_path):
    rows = [
        ["Title"],
        HEADER.split(","),
        ["007", 1, "007", 1 - 1e-12, 1 / 3],
        [],
        ["007", 1, 7, 1e-12, "1/2"],
    ]
    mdp = bm.load(
        workbook(tmp_path / "a.xlsx", notes=[["Read me"]], blank=[], model=rows), terminal=["7"]
    )
    assert mdp.states.texts() == ["007", "7"]
    assert mdp.probability.tolist() == [1 - 1e-12, 1e-12]
    assert mdp.outcome_reward.tolist() == [1 / 3, 0.5]
    rows[-1][-1] = "lots"
    with pytest.raises(bm.BellmarkError, match=r"row 7: .*'lots'"):
        bm.load(workbook(tmp_path / "a.xlsx", model=rows))


def test_two_sheets_with_tables_need_a_choice(tmp_path):
    old, new = ([HEADER.split(","), ["s", "a", "s", 1, reward]] for reward in (1, 2))
    path = workbook(tmp_path / "a.xlsx", old=old, new=new)
    with pytest.raises(bm.BellmarkError, match="'old' and 'new'"):
        bm.load(path)
    assert bm.load(path, sheet="new").pair_reward.tolist() == [2]


def test_columns_can_be_mapped(load):
    text = CLEAN.replace("state,action,next_state", "before,action,after")
    with pytest.raises(bm.BellmarkError, match=r"columns\.state=NAME"):
        load(text)
    check(load(text, columns={"state": "Before"}, **{"columns.next_state": "after"}))


def test_states_of_several_columns(load):
    rows = "\n1,a,go,0,b,1,2\n0,b,go,0,b,1,0"
    for mdp in (
        load("x,y,action,next_x,next_y,p,r" + rows),
        load("x,y,action,x2,y2,p,r" + rows, columns={"state": "x,y", "next_state": ["x2", "y2"]}),
    ):
        assert (list(mdp.states.columns), mdp.states.texts()) == (["x", "y"], ["0,b", "1,a"])
        assert value(mdp) == pytest.approx(2)


def test_a_lone_field_keeps_its_name_and_a_tuple_names_one_state(load):
    assert list(load("stock,action,next_stock,p,r\n1,go,1,1,1").states.columns) == ["stock"]
    frame = pd.DataFrame([((0, 1), "go", (0, 1), 1, 1)], columns=HEADER.split(","))
    assert bm.from_table(frame, goal=(0, 1)).goal.tolist() == [True]


def test_whole_numbers_ascend_and_other_labels_stay_text(load):
    assert load(f"{HEADER}\n10,0,-2,1,1\n-2,0,9,1,1\n9,0,10,1,1").states.texts() == [
        "-2",
        "9",
        "10",
    ]
    labels = ["7", "007", "NA", "1e3", "null"]
    rows = "".join(f"\n{label},a,7,1,1" for label in labels)
    assert load(HEADER + rows).states.texts() == labels
    assert load(f"{HEADER}\nout,a,#1,1,1\n#1,a,out,1,1").states.texts() == ["out", "#1"]
    assert load(f"{HEADER}\n7,a,007,1,1\n007,a,7,1,1").n_states == 2
    assert load(f"{HEADER}\n1,a,2.0,1,1\n2,a,1.0,1,1").states.texts() == ["1", "2"]


def test_labels_that_differ_in_case_stay_apart_where_they_must(load):
    assert load(f"{HEADER}\nA,go,a,1,1\na,go,A,1,2").n_states == 2
    doubtful = f"{HEADER}\nA,go,a,1,1\na,stay,A,1,2"
    with pytest.raises(bm.BellmarkError, match="one state or two"):
        load(doubtful)
    assert [load(doubtful, match_case=flag).n_states for flag in (True, False)] == [2, 1]


def test_a_missing_pair_is_forbidden(load):
    mdp = load(f"{HEADER}\ns,pay,END,1,-5\nt,rest,END,1,0", terminal=["END"], start="s")
    assert value(mdp) == pytest.approx(-5)
    assert mdp.allowed.tolist() == [[True, False], [False, True], [False, False]]


def test_repeated_outcomes_keep_their_own_rewards(load):
    mdp = load(f"{HEADER}\ns,a,END,.5,0\ns,a,END,.5,10", terminal="END")
    assert (value(mdp), mdp.rewards.tolist()) == (pytest.approx(5), [0, 10])


def test_a_terminal_state_does_not_keep_paying(load):
    assert value(load(f"{HEADER}\ns,a,T,1,1\nT,a,T,1,1", terminal="T", gamma=0.9)) == pytest.approx(
        1
    )


def test_rounded_rows_are_rescaled_with_one_note(load, caplog):
    mdp = load(HEADER + "".join(f"\n{s},a,{t},0.333333,3" for s in "xyz" for t in "xyz"), gamma=0.9)
    assert [message[:8] for message in caplog.messages if "Compiling" not in message] == [
        "Rescaled"
    ]
    assert value(mdp) == pytest.approx(30, abs=1e-6)


def test_stacked_models_point_at_the_extra_column(load):
    rows = "".join(f"\ns,a,s,1,{model},note,{model}" for model in range(3))
    with pytest.raises(bm.BellmarkError, match=r"sum to 3, not 1.*'idoutcome'"):
        load(f"{HEADER},remark,idoutcome{rows}")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("t,a,s,0.5,0\nt,a,t,0.3,0", "row 5: state 't', action 'a': the probabilities sum to 0.8"),
        ("t,a,s,1.5,0\nt,a,t,-0.5,0", "row 6: state 't', action 'a': the probability -0.5"),
        ("s,b,s,1,NaN", "row 5: state 's', action 'b': reward 'NaN'"),
        ("s,b,s,1/0,1", "row 5: .*'1/0'"),
        ("s,b,s,1,", "row 5: 'reward' is empty"),
        ("s, ,s,1,1", "row 5: 'action' is empty"),
        ("s,b,s,0,0\ns,b,ss,1,0", "row 6: state 'ss' is entered"),
        ('s,"pipe,s,1,0\ns,c,s,1,0', "row 5 has a quote that .* is not closed"),
        ("s,b,s,1,1½", "row 5: .*'1½' is not"),
        ("s,b,s,1,10²", "row 5: .*'10²' is not"),
        ("#s,b,s,1,50", "row 5: this begins with #"),
        ("s,b,s,2026-01-03,0", "row 5: .*takes 1/3 for a date"),
        ("s,b,s,0.33,0\ns,b,s,0.66,0", "row 5: .*sum to 0.99.*rounded"),
        ("s,b,s,1,0,5", "row 5 has more cells"),
        ('s,b,s,1,"1,234"', "row 5: .*decimal mark or a thousands mark"),
        ("s,b,s,80,0\ns,b,s,20,0", "row 5: .*% sign"),
    ],
)
def test_errors_name_the_files_own_row(load, rows, message):
    with pytest.raises(bm.BellmarkError, match=f"model.csv: {message}"):
        load(f"A title\n{HEADER}\ns,a,s,1,1\n\n{rows}\n")


def test_the_decimal_mark_can_be_stated(load):
    text = f'{HEADER}\ns,a,s,1,"1,234"'
    assert [load(text, decimal=mark).pair_reward[0] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("s,a,t,1,1\ns,a,t,1,1", "no column"),
        (f"{HEADER},reward\ns,a,s,1,1,2", "could both be reward"),
        (f"{HEADER},done\ns,a,s,1,1,maybe", "neither true nor false"),
        (f"{HEADER},reward_noise\ns,a,s,.5,1,2\ns,a,s,.5,1,3", "row 2: reward_noise is 2 here"),
        (f"{HEADER},gamma\ns,a,s,1,1,0.5\ns,b,s,1,1,0.6", "row 2: gamma is 0.5"),
    ],
)
def test_bad_tables(load, text, message):
    with pytest.raises(bm.BellmarkError, match=message):
        load(text)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_missing_and_damaged_files(tmp_path, suffix):
    path = tmp_path / f"model{suffix}"
    with pytest.raises(bm.BellmarkError, match="Cannot read"):
        bm.load(path)
    path.write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(bm.BellmarkError, match="model"):
        bm.load(path)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("name", [str, "ward {}".format, lambda state: str(state * 10**9)])
def test_a_larger_table_matches_its_arrays(load, name, shuffle):
    generator = np.random.default_rng(1)
    P, R = generator.dirichlet(np.ones(30), (30, 2)), generator.random((30, 2))
    rows = [f"{name(s)},{a},{name(t)},{P[s, a, t]},{R[s, a]}" for s, a, t in np.ndindex(P.shape)]
    mdp = load("\n".join([HEADER, *(generator.permutation(rows) if shuffle else rows)]))
    order = [mdp.states.index(name(state)) for state in range(30)]
    assert bm.solve(mdp).values[order] == pytest.approx(
        bm.solve(bm.from_arrays(P, R)).values, abs=2e-6
    )


def test_a_header_of_unknown_names_is_the_row_with_most_words(tmp_path):
    (path := tmp_path / "scores.csv").write_text("mine;theirs\n33,5;2012,4\n1,5e3;2,5e3\n")
    with open_table(path, {}) as table:
        assert table.cells.header == ["mine", "theirs"]


def test_a_number_that_spills_into_an_unnamed_column_is_refused_and_a_remark_is_not(load):
    rows = f"{HEADER},\na,go,a,0.5,3,\na,go,b,0.5,1,{{}}\n"
    with pytest.raises(bm.BellmarkError, match="row 3 has more cells"):
        load(rows.format("200"), terminal="b")
    assert value(load(rows.format("ask again"), terminal="b", gamma=1)) == pytest.approx(4)
