"""Collections: projects with a fixed list of tasks, which helpers label and experts then certify by `verify`'s method.

No rule decides their tasks. `planning` says which ones the crowd is asked about, and `checking` which ones the experts.

intake     from the user's folder or table to a project, and again on each run
content    the copies that are served, and the jobs that make them and the embeddings
gathering  all that is known so far, as the library takes it, and its consensus
planning   the job that learns from it, and chooses what to ask
checking   the answers that are being certified, and their audit
members    links, and the people who came by them
answering  the screen on which helpers label and experts judge
organising the organiser's pages and what they change
results    the tables and the certificate
"""
