"""Reading, encoding and predicting, within one process."""

from benchmarks import inputs
from benchmarks.measure import call, report


def reading_and_predicting():
    """a clean CSV file of 1,000,000 rows, 8 numbers and 3 categories"""
    import pandas as pd
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline

    import tercet
    from benchmarks.peers.pipeline import encoder
    from tercet.config.compose import Request
    from tercet.data_modules.encoding.choosing import EncodingOptions
    from tercet.data_modules.encoding.fitted import fit_encoding
    from tercet.data_modules.encoding.matrix import load_matrix
    from tercet.runs.table_cache import TableCache

    table = inputs.mixed(1_000_000)
    table.to_csv("table.csv", index=False)
    config = Request(["data.path=table.csv", "data.target=y", "data.test_size=0"]).config()

    def read_and_encode() -> None:
        dataset = TableCache().dataset(config)
        load_matrix(dataset, fit_encoding(dataset, EncodingOptions()), "float64")

    ours = call(read_and_encode, 5)
    theirs = call(lambda: encoder().fit_transform(pd.read_csv("table.csv").drop(columns="y")), 5)
    report("read and encode", ours, "read_csv, ColumnTransformer", theirs)

    x = table.drop(columns="y")
    model = tercet.train(table[:10_000], "y", ["report=false"]).model
    pipeline = make_pipeline(encoder(), LinearRegression()).fit(x[:10_000], table.y[:10_000])
    for rows, repeats in ((x[:1], 200), (x, 5)):
        timings = [call(lambda of=of, rows=rows: of.predict(rows), repeats) for of in (model, pipeline)]
        report(f"predict {len(rows):,} rows of a DataFrame", timings[0], "Pipeline", timings[1])
