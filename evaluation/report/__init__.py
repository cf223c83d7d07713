"""The summary and the page that explain a verdict."""

PAGE, SUMMARY, PICTURES = "report.html", "summary.json", "classes.json"
