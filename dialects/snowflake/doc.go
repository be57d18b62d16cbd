// Package snowflake makes snowflake:// URLs work. Import it for that effect alone.
// The build tag nosnowflake leaves it, and its driver, out.
//
// The first connection sets SNOWFLAKE_DISABLE_PLATFORM_DETECTION for the process,
// unless it is set, and silences the driver's global logger.
package snowflake
