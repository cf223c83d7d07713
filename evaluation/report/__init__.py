"""The summary and the page that explain a verdict."""

PAGE, SUMMARY = "report.html", "summary.json"
