tools:
  - name: search_products
    description: Finds products by name, cheapest first.
    script: productSearch
    parameters:
      query:
        type: string
        description: Part of a product's name.
        required: true
      category:
        type: string
        description: Only products in this category.
      limit:
        type: integer
        default: 10
