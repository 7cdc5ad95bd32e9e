"""Files of earlier versions. `upgrade` turns their numbers into today's form as they load.

Two kinds of rule cannot be converted exactly, and keep the least code that scores them, so that they decide as before.
Their constants are frozen. A rule leaves them behind when it is updated or fitted again.
"""
