"""The coordinators' pages: the dashboard, the policy, people and moderation."""
