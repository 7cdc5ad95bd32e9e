"""Projects whose labels come from elsewhere: the HTTP API and Zooniverse's Caesar. All deciding is `consensus`'s.

urls, routes   what is served under /api/v1/
schemas        the shapes of requests and answers
wire           reading bodies, writing answers, and the limits on both
access         who may call, and how often
extracts       from Caesar's extracts, or an export, to volunteers' answers
answers        from those to labels, keeping the ones that give none
caesar         the reducer: from a task's state to Caesar's flags
exports        a project's tables, and `summary` its figures
projects       making and changing a project, and its tokens
naming         from a platform's answers to classes
secrecy        the form of a token, and keeping it out of the log
"""
