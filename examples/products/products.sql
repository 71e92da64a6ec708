CREATE TABLE products (name TEXT PRIMARY KEY, category TEXT NOT NULL, price REAL NOT NULL);
INSERT INTO products VALUES
  ('Desk lamp', 'office', 24.5),
  ('Standing desk', 'office', 310),
  ('Camping lamp', 'outdoor', 18),
  ('Carpenter''s pencil', 'workshop', 1.25);
