-- The turns that attached programs have taken are numbered in the order in which they began.
UPDATE runs SET turn = numbered.turn FROM (
    SELECT r.pid, r.run, ROW_NUMBER() OVER (ORDER BY r.at, r.pid, r.run) AS turn
    FROM runs r JOIN processes p ON p.id = r.pid
    WHERE r.pid IN (SELECT id FROM processes WHERE json_valid(CAST(doc AS TEXT)) AND json_type(CAST(doc AS TEXT), '$.attached') = 'object')
) AS numbered WHERE numbered.pid = runs.pid AND numbered.run = runs.run;
