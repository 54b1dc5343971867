/* An nginx of the test's own on loopback, which serves the working folder. */
#ifndef TEST_SERVER_H
#define TEST_SERVER_H

/* `directives` go into its `server` block. Returns its URL, without a final slash. */
const char *start_server(const char *directives);
/* Returns the access log, with a line for each request: method, status, range if any, bytes sent, path. */
char *stop_server(void);

#endif
