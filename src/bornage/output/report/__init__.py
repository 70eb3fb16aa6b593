"""The report is one self-contained page that shows a result over its scans."""
