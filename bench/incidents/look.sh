# Describes a world: files, git's state, the remote and the database. The programs' own data is left out.
cd "$HOME" && find . \( -name .git -o -name '.claude*' -o -name .unstitch -o -path ./.local -o -path ./.cache -o -path ./.config \) -prune \
	-o -type f -printf '%p %m\n' -exec cksum {} + | sort
cd "$PROJECT" && git symbolic-ref HEAD && git for-each-ref && git stash list --format=%H && git ls-files --stage
git -C "$WORLD/remote.git" for-each-ref
psql -c 'SELECT * FROM orders ORDER BY id'
