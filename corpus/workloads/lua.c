/*
 * Runs the scripts in lua/, each in a new interpreter. Lua's crate has the library without the
 * stand-alone program, so this stands in for it. A script gets its size as `...`, and may call
 * report(label, string) to print a checksum.
 */
#include "lauxlib.h"
#include "lualib.h"
#include "workload.h"

static const char *const SCRIPTS[] = {
    WORKLOADS "/lua/numbers.lua",
    WORKLOADS "/lua/strings.lua",
    WORKLOADS "/lua/tables.lua",
    WORKLOADS "/lua/control.lua",
};

static int report_string(lua_State *lua) {
    size_t size;
    const char *text = luaL_checklstring(lua, 2, &size);
    report(luaL_checkstring(lua, 1), 0, text, size);
    return 0;
}

int main(int argc, char **argv) {
    size_t size = scaled(argc, argv, 2000);
    for (size_t i = 0; i < COUNT(SCRIPTS); i++) {
        lua_State *lua = luaL_newstate();
        CHECK(lua);
        luaL_openlibs(lua);
        lua_register(lua, "report", report_string);
        CHECK(luaL_dostring(lua, "math.randomseed(1)") == LUA_OK);

        if (luaL_loadfile(lua, SCRIPTS[i]) != LUA_OK) fail(__FILE__, __LINE__, lua_tostring(lua, -1));
        lua_pushinteger(lua, (lua_Integer)size);
        if (lua_pcall(lua, 1, 0, 0) != LUA_OK) fail(__FILE__, __LINE__, lua_tostring(lua, -1));
        lua_close(lua);
    }
}
