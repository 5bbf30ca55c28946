"""Answers SQL queries with a real Spark: `python server.py SOCKET`, in an environment that has pyspark.

A request is one line of JSON, `{"sql", "timezone"}`, for a query that gives one column of text. The
reply is `{"text"}` or `{"error", "message"}`. It imports nothing from the project.
"""

import json
import os
import signal
import socketserver
import sys
import threading
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors.exceptions.captured import CapturedException
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    # The quick compiler alone: a run is over before the thorough one has paid for itself.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    "spark.ui.enabled": "false",
    "spark.log.level": "OFF",
    "spark.sql.ansi.enabled": "true",
}


class Spark:
    def __init__(self) -> None:
        self._session = SparkSession.builder.config(map=SETTINGS).getOrCreate()._jsparkSession
        self._timezone = None
        self._lock = threading.Lock()

    def answer(self, sql: str, timezone: str) -> dict:
        with self._lock:
            try:
                if timezone != self._timezone:
                    self._session.conf().set("spark.sql.session.timeZone", timezone)
                    self._timezone = timezone
                return {"text": self._run(sql)}
            except CapturedException as error:
                return {"error": error.getCondition() or type(error).__name__, "message": error._desc[:300]}
            except Py4JJavaError as error:
                cause = error.java_exception
                return {"error": cause.getClass().getSimpleName(), "message": cause.toString()[:300]}

    def _run(self, sql: str) -> str:
        query = self._session.sql(sql)
        plan = query.queryExecution().optimizedPlan()
        # The optimizer has usually worked the row out already, which saves planning and running a job.
        if plan.nodeName() == "LocalRelation":
            return plan.data().head().getString(0)
        return "\n".join(row.getString(0) for row in query.collectAsList())


def serve(path: Path) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = Spark()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            for line in self.rfile:
                self.wfile.write(json.dumps(spark.answer(**json.loads(line))).encode() + b"\n")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.umask(0o077)
    path.unlink(missing_ok=True)
    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        server.daemon_threads = True
        try:
            server.serve_forever()
        finally:
            path.unlink()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
