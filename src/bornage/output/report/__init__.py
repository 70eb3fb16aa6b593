"""One self-contained page that shows a result over its scans."""
