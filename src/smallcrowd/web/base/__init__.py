"""The site's folder, connections, transactions, locks, file storage and errors."""
