stepwell_test(schema stepwell::base)

# Four tests of the official suite refer to the metaschemas, which the suite does not hold.
execute_process(
  COMMAND python3 -c "import jsonschema_specifications as s; print(s.__path__[0] + '/schemas/draft202012')"
  OUTPUT_VARIABLE metaschemas OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
target_compile_definitions(test_schema PRIVATE STEPWELL_METASCHEMAS="${metaschemas}")
