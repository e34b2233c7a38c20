/* Fills an in-memory shop database, then queries and changes it, with a checksum of each result. */
#include "sqlite3.h"
#include "workload.h"

static const char SCHEMA[] =
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INTEGER, profile TEXT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, day INTEGER, cents INTEGER,"
    "                  weight REAL, note TEXT);"
    "CREATE TABLE refund(sale INTEGER PRIMARY KEY, cents INTEGER) WITHOUT ROWID;"
    "CREATE INDEX sale_by_customer ON sale(customer, day);"
    "CREATE TRIGGER keep_refund AFTER DELETE ON sale"
    "  BEGIN INSERT INTO refund VALUES (old.id, old.cents); END;";

/* ?1 is the number of sales. */
#define UP_TO(limit) \
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " limit ") "

static const struct Step {
    const char *name, *sql;
} STEPS[] = {
    {"customers",
     UP_TO("?1 / 10") "INSERT INTO customer SELECT i, word() || ' ' || word(), below(40),"
                      " json_object('age', 18 + below(70), 'tags', json_array(word(), word()))"
                      " FROM n RETURNING id, name"},
    {"sales", UP_TO("?1") "INSERT INTO sale SELECT i, 1 + below(?1 / 10), below(3650),"
                          " below(100000) - 5000, below(1000000) / 64.0,"
                          " word() || ' ' || word() || ' ' || word() FROM n"},
    {"index", "CREATE INDEX sale_by_note ON sale(note COLLATE NOCASE)"},
    {"join", "SELECT region, count(*), sum(cents), avg(weight), min(note), max(day)"
             " FROM sale JOIN customer ON customer.id = customer GROUP BY region ORDER BY 3, 1"},
    {"sort", "SELECT id, upper(note), cents / 7, cents % 7, cents >> 3, ~cents & day"
             " FROM sale ORDER BY weight DESC, id"},
    {"window", "SELECT id, rank() OVER w, sum(cents) OVER (w ROWS 3 PRECEDING) FROM sale"
               " WHERE id % 3 = 0 WINDOW w AS (PARTITION BY customer ORDER BY day, id)"},
    {"subquery", "SELECT name, (SELECT max(cents) FROM sale WHERE customer = c.id)"
                 " FROM customer c WHERE region IN (SELECT day % 40 FROM sale WHERE cents < 0)"},
    {"patterns", "SELECT DISTINCT replace(substr(note, 2, 9), 'e', 'E') FROM sale"
                 " WHERE note LIKE '%t_a%' OR note GLOB '*[x-z] *' ORDER BY 1"},
    {"dates", "SELECT strftime('%Y-%m', 2451545 + day), printf('%,d %.3f', sum(cents),"
              " total(weight)) FROM sale GROUP BY 1"},
    {"json", "SELECT profile ->> 'age', json_group_array(value)"
             " FROM customer, json_each(profile, '$.tags') GROUP BY 1"},
    {"update", "UPDATE sale SET cents = cents * 11 / 10, note = note || '!' WHERE day % 4 = 0"},
    {"delete", "DELETE FROM sale WHERE cents < 10000"},
    {"compound", "SELECT cents FROM refund UNION SELECT day FROM sale"
                 " EXCEPT SELECT id FROM customer WHERE region < 20"},
    {"vacuum", "VACUUM"},
    {"integrity", "PRAGMA integrity_check"},
};

static void word(sqlite3_context *context, int argc, sqlite3_value **argv) {
    char text[16];
    (void)argc, (void)argv;
    sqlite3_result_text(context, text, (int)random_word(text), SQLITE_TRANSIENT);
}

static void below(sqlite3_context *context, int argc, sqlite3_value **argv) {
    (void)argc;
    sqlite3_result_int64(context, random_below((uint32_t)sqlite3_value_int(argv[0])));
}

static void run(sqlite3 *db, const struct Step *step, size_t sales) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(db, step->sql, -1, &statement, NULL) != SQLITE_OK)
        fail(__FILE__, __LINE__, sqlite3_errmsg(db));
    if (sqlite3_bind_parameter_count(statement))
        CHECK(sqlite3_bind_int64(statement, 1, (sqlite3_int64)sales) == SQLITE_OK);

    uint64_t sum = CHECKSUM_START;
    size_t rows = 0;
    for (; sqlite3_step(statement) == SQLITE_ROW; rows++) {
        for (int column = 0; column < sqlite3_column_count(statement); column++) {
            const char *text = (const char *)sqlite3_column_text(statement, column);
            if (!text) text = "NULL";
            sum = checksum(sum, text, strlen(text) + 1);
        }
    }
    if (sqlite3_finalize(statement) != SQLITE_OK) fail(__FILE__, __LINE__, sqlite3_errmsg(db));
    printf("%-10s %7zu rows %7d changes so far  %016" PRIx64 "\n", step->name, rows,
           sqlite3_total_changes(db), sum);
}

int main(int argc, char **argv) {
    size_t sales = scaled(argc, argv, 100000);
    sqlite3 *db;
    /* Its generator is otherwise seeded from /dev/urandom. */
    sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, NULL);
    CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
    CHECK(sqlite3_create_function(db, "word", 0, SQLITE_UTF8, NULL, word, NULL, NULL) == SQLITE_OK);
    CHECK(sqlite3_create_function(db, "below", 1, SQLITE_UTF8, NULL, below, NULL, NULL) == SQLITE_OK);
    CHECK(sqlite3_exec(db, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL) == SQLITE_OK);
    CHECK(sqlite3_exec(db, SCHEMA, NULL, NULL, NULL) == SQLITE_OK);

    for (size_t i = 0; i < COUNT(STEPS); i++) run(db, &STEPS[i], sales);

    sqlite3_int64 size;
    unsigned char *image = sqlite3_serialize(db, "main", &size, 0);
    CHECK(image);
    report("database file", 0, image, (size_t)size);
    sqlite3_free(image);
    CHECK(sqlite3_close(db) == SQLITE_OK);
}
