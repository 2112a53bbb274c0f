"""The documented schema and query, held against the files that `tier` writes."""

import json
import re
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.storage.roots import action, recording, refund, refund_session, result, write_events

PAGE = (Path(__file__).parents[2] / "docs/archive.md").read_text()
SPARK = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config(map={
    "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false",
    "spark.sql.session.timeZone": "UTC", "spark.sql.shuffle.partitions": "1",
    "spark.sql.jsonGenerator.ignoreNullFields": "false",
}).getOrCreate()
view, query, _ = sys.stdin.read().split(";")
spark.sql(view)
print(*spark.sql(query).toJSON().collect(), sep="\\n")
"""


def test_every_column_is_documented(root, folder_store, to_cold, tmp_path):
    refund_session(root, "s_a", 10)
    to_cold(root, folder_store)
    table = PAGE.split("| Column |")[1].split("\n\n")[0]
    documented = [name for row in table.splitlines()[2:] for name in re.findall("`(.*?)`", row.split("|")[1])]
    assert sorted(documented) == sorted(pyarrow.parquet.read_table(tmp_path / "cold store/index/v1").column_names)


@pytest.mark.external
def test_spark_gives_the_rows_that_find_gives(tmp_path, run, monkeypatch):
    store = tmp_path / "store"
    for host, days in [("one", 40), ("two", 41)]:
        root = tmp_path / host
        with recording(root, "s_daily", days, tick=timedelta(hours=3)) as session:
            for customer in (41822, 418220, "41822", 7):
                refund(session, customer)
            refund(session, 8, entities={"customerId": 41822})
        write_events(root / "s_plain", [action(), result(output={"customer": {"id": 41822}}, status="error")], days)
        run("tier", root, "--cold-after", "1d", "--cold", store.as_uri(), "--yes")
    sql = re.search("```sql\n(.*?)```", PAGE, re.DOTALL)[1].replace("s3a://my-bucket/agents", store.as_uri())
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)

    output = subprocess.check_output([sys.executable, "-c", SPARK], input=sql, text=True, cwd=tmp_path, timeout=300)

    def comparable(row, status):
        moment = datetime.fromisoformat(row["ts"][:23])  # Spark prints milliseconds
        return row["sid"], row["id"], moment, row["tool"], row[status], row["rev"], row["model"]

    matches = run("find", store.as_uri(), "customer_id=41822")["matches"]
    assert len(matches) == 8
    assert [comparable(json.loads(line), "result_status") for line in output.splitlines()] == [
        comparable(match, "status") for match in matches
    ]
