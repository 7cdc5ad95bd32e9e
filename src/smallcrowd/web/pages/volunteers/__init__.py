"""The pages of volunteers and visitors: adding, editing, viewing and identifying records, maps, and the account."""
