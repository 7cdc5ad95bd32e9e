from .access import ANYONE as ANYONE
from .access import SignedIn as SignedIn
from .access import allow as allow
from .access import require as require
from .models import Role as Role
from .models import User as User
from .models import named_like as named_like
