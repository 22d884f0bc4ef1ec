CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, stock INTEGER NOT NULL);
INSERT INTO products VALUES (1, 'kettle', 12), (2, 'mug', 140), (3, 'teapot', 7);
