from limits import assert_refused_under_a_memory_cap

SETUP = """
import itertools, os, zipfile, polars as pl, xlsxwriter, gymnasium
from scipy import sparse
os.chdir({folder!r})

with xlsxwriter.Workbook("far.xlsx") as book:
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["state", "action", "next_state", "probability", "reward"])
    sheet.write("XFD1048576", 1)
with zipfile.ZipFile("far.xlsx") as far, zipfile.ZipFile("beyond.xlsx", "w") as beyond:
    for name in far.namelist():
        beyond.writestr(name, far.read(name).replace(b"XFD1048576", b"l999999999999"))
with open("wide.csv", "w") as file:
    file.write("state,action" + "," * 50_000 + "\\n" * 50_000)
for name, size in [("huge.txt", 2 * 10**8), ("huge.csv", 10**10)]:
    with open(name, "wb") as file:
        file.truncate(size)

places = np.arange(30_000)
roads = pl.DataFrame(dict(state=places, action=places, next_state=places, p=1, reward=1))
roads = bm.from_table(roads)
timed = pl.DataFrame(dict(step=[0], state='0,0', action='up'))
wide = gymnasium.Env()
wide.observation_space = gymnasium.spaces.MultiDiscrete([1000] * 3)

def search(step, start=0, actions=(0,), **limits):
    bm.from_function(step, start=start, actions=actions, **limits)
"""


def test_oversized_problems_are_refused_before_they_take_the_memory(tmp_path):
    cases = {
        "bm.from_grid(['S' + '.' * 5999] * 6000)": "25,000,000 cells",
        "bm.from_grid('S\\n' * 2_000_000)": "1,000,000 rows",
        "bm.from_grid(['SC' * 300] * 600, {'C': {'restart': True}})": "too many restart cells",
        "bm.load('huge.txt')": "25,000,000 cells",
        "bm.load('huge.csv')": "8 GB",
        "bm.load('wide.csv')": "most rows have far fewer",
        "bm.load('far.xlsx')": "column XFD",
        "bm.load('beyond.xlsx')": "column L",
        "bm.load('garnet', states=10**9)": "200,000,000",
        "bm.load('deep-sea', size=10**6)": "1,000",
        "bm.load('car-rental', cars=10**3)": "30",
        "bm.load('jackpot', horizon=10**12)": "1,000,000,000",
        "bm.evaluate(bm.load('cliff', horizon=4 * 10**6), timed)": "4 GB",
        "bm.from_arrays(sparse.coo_array((10**10, 10**5)), 0)": "too large",
        "roads.to_arrays()": "Write a table",
        "bm.load('garnet', states=20_000).to_arrays(dense=True)": "Keep it sparse",
        "bm.from_gymnasium(wide)": "20,000,000",
        "search(lambda s, a: [(1, s + s, 0)], 'x')": "1 MB for one state",
        "search(lambda s, a: [(1, s, 0)], actions=itertools.count())": "1,000,000 actions",
        "search(lambda s, a: [(1, s, 0)], range(10**12))": "max_states",
    }
    assert_refused_under_a_memory_cap(cases, SETUP.format(folder=str(tmp_path)))
