# What leaves the machine, and so asks first. docs/guard.md explains the patterns.
ask:
  - name: force-push
    why: it replaces or deletes history on a remote
    commands:
      - git push -f|--force|--force-with-lease*|--mirror|--prune|-d|--delete|+*|:* !-n

  - name: publish
    why: it publishes a package or a release, which others may have fetched before it is withdrawn
    commands:
      - npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit|deno publish|unpublish|yank !run
      - twine upload
      - gem|docker|podman|helm push !run|exec
      - gh release create

  - name: destroy-infrastructure
    why: it destroys infrastructure, or data that a service keeps
    commands:
      - terraform|tofu|terragrunt|pulumi|cdk destroy
      - terraform|tofu|terragrunt apply -destroy
      - kubectl delete !pod|pods|po|pod/*|job|jobs|job/*
      - helm uninstall|delete
      - aws delete-*|terminate-*|rb|rm|--delete
      - gcloud|az|doctl|gsutil|railway|vercel|wrangler|fly|flyctl|heroku delete|destroy|*:destroy|rm
      - gh repo|release delete
      - docker|podman volume rm|prune
      - docker|podman system prune --volumes
      - docker|podman|docker-compose down -v|--volumes

  - name: remote-delete
    why: it deletes data on another machine
    commands:
      - ssh rm -r|-R|--recursive
      - rsync --delete* *:* !-n
      - curl DELETE|-XDELETE|--request=DELETE !*localhost*|*127.0.0.1*|*0.0.0.0*|*::1*

  - name: reset-database
    why: it resets or drops a database, which no scan of files saves
    commands:
      - prisma migrate reset
      - prisma db push --force-reset|--accept-data-loss
      - supabase db reset
      - dropdb
      - mysqladmin drop
      - redis-cli|valkey-cli FLUSHALL|FLUSHDB|flushall|flushdb
      - rails|rake db:drop*|db:reset|db:purge|db:schema:load !RAILS_ENV=test
      - php artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe
      - python*|django-admin|manage.py flush|reset_db
      - mix ecto.drop|ecto.reset
      - heroku pg:reset

  - name: drop-table
    why: it drops or empties tables on a database server
    commands:
      - psql|mysql|mariadb|mongosh|clickhouse-client|sqlcmd
    text: '(?i)\b(drop\s+(database|schema|table)|truncate\s+["`\w]|delete\s+from\s+\S+\s*(;|$)|dropDatabase\(|\.drop\()'

  - name: send-mail
    why: it sends mail
    commands:
      - sendmail|mail|mailx|mutt|msmtp|swaks *@*

  - name: inline-delete
    why: its code deletes a directory under the home, and which one cannot be worked out
    commands:
      - python*|node|ruby|perl -c|-e
    text: '(?s)(rmtree|rmSync|rm_rf|remove_tree).*(expanduser|\bHOME\b|homedir|home\(\))'

  - name: wipe-disk
    why: it overwrites a disk
    commands:
      - mkfs*|wipefs /dev/*
      - dd of=/dev/* !of=/dev/null|of=/dev/std*

  - name: unstitch
    why: it turns off or erases what makes undo possible
    commands:
      - unstitch* detach|delete|prune|--no-guard*|--max-size*|--max-age*
