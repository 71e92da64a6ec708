# Make the database with: sqlite3 products.db < products.sql
# The query runs unchanged on PostgreSQL: give a postgres:// URL as the connection.
metadata:
  actionId: productSearch
run:
  sql:
    connection: products.db
    query: |
      SELECT name, category, price FROM products
      WHERE lower(name) LIKE '%' || lower({{ get('query') }}) || '%'
        AND (category = {{ get('category') }} OR {{ get('category') }} IS NULL)
      ORDER BY price
      LIMIT {{ get('limit') }}
