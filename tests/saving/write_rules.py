"""Write a folder for `test_older_rules.py`: python tests/saving/write_rules.py VERSION

Run it with the last release that has that version of the rules that read cells.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tabular_pretrain as tp

COUNTS = range(1, 61)
# For each column: the cells of the fit, and later ones. Later rules read some of them otherwise.
COLUMNS_2 = {
    "house": ([*map(str, range(200)), "12B"], ["12B", "500G", "50k", "7"]),
    "heat": ([f"{n} K" for n in COUNTS], ["28 K", "28", "2M", "3k"]),
    "length": ([f"{n}m" for n in COUNTS] + ["5K"], ["5m", "5K", "7m", "1M"]),
    "lab": ([f"{n}.5" for n in COUNTS] + ["<0.5", ">60"], ["<0.5", ">60", "<7", "7"]),
    "term": ([f"P{n}D" for n in COUNTS] + ["P3M"], ["P3M", "P3D", "PT3M", "P40M"]),
    "start": ([f"{n}:30" for n in range(9, 18)], ["14:30", "9:30", "14:30:00", "2:30 PM"]),
    "end": (["9:30", "14:30", "17:05", "2:30 PM"], ["14:30", "9:30", "9:30:15", "2:30 PM"]),
    "day": ([f"Mar-{n}" for n in range(15, 31)], ["Mar-15", "Apr-02", "Mar-20", "Jan-31"]),
    "price": ([f"{n}0.000 €" for n in COUNTS], ["250.000 €", "950 €", "50 €", "1.5 €"]),
}
COLUMNS_3 = {
    "price": COLUMNS_2["price"],
    "house": ([*map(str, range(200)), "12B", "ask"], ["12B", "ask", "other", "7"]),
    "born": ([f"25/03/{n}" for n in range(50, 90)], ["25/03/55", "02/11/84", "01/01/20", None]),
    "month": (["Jan-01", "Feb-01", "Jun-01", "Dec-01"], ["Jan-01", "Dec-01", "Mar-02", None]),
    "city": (["Bonn", "Bonn ", "BONN", *["Lyon"] * 60], ["Bonn", "Bonn ", "BONN", "bonn"]),
    "shop": ([f"shop{n}" for n in range(120)], ["shop1", "SHOP80", "shop119", "new"]),
}
COLUMNS = {2: COLUMNS_2, 3: COLUMNS_3}


def later_rows(version):
    return pd.DataFrame({name: later for name, (_, later) in COLUMNS[version].items()})


def main(version):
    folder = Path(__file__).parent / f"rules{version}"
    X = pd.DataFrame({name: np.resize(cells, 201) for name, (cells, _) in COLUMNS[version].items()})
    with warnings.catch_warnings(action="ignore"):
        model = tp.DAETransformer(max_steps=2, hidden_layer_sizes=(4,), random_state=0).fit(X)
        rows = model.preprocessor_.transform(later_rows(version))
    folder.mkdir(exist_ok=True)
    model.save(folder / "DAETransformer.model")
    np.save(folder / "rows.npy", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]))
