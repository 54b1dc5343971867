#include "server.h"

#include "support.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { NOBODY = 65534 };

static pid_t server;

/* Every path is relative, since nginx may not be allowed into the folders above. */
#define CONFIGURATION                                                                                        \
    "daemon off; pid nginx.pid; events {}\n"                                                                 \
    "http {\n"                                                                                               \
    "  client_body_temp_path spool; proxy_temp_path spool; fastcgi_temp_path spool;\n"                       \
    "  uwsgi_temp_path spool; scgi_temp_path spool;\n"                                                       \
    "  log_format ranges escape=none '$request_method $status $http_range $body_bytes_sent $uri';\n"         \
    "  access_log access.log ranges; log_not_found off;\n"                                                   \
    "  server { listen 127.0.0.1:%d; root .; %s }\n"                                                         \
    "}\n"

static int listen_on_free_port(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_ge(listener, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(listen(listener, 16), 0);
    ck_assert_int_eq(fcntl(listener, F_SETFL, O_NONBLOCK), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return listener;
}

/* nginx takes over the sockets that $NGINX lists. So nobody else can take the port meanwhile, and a request
 * that comes before nginx is ready waits in the socket's queue. */
static void become_server(int listener)
{
    if (geteuid() == 0 && (chown(".", NOBODY, NOBODY) || setgid(NOBODY) || setuid(NOBODY)))
        return;
#ifdef __linux__
    /* Check kills what a test leaves behind, but cannot if it is killed itself. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM))
        return;
#endif
    execle(NGINX, NGINX, "-p", "./", "-c", "nginx.conf", "-e", "stderr", (char *)NULL,
           (char *[]){format("NGINX=%d;", listener), NULL});
}

const char *start_server(const char *directives)
{
    int port, listener = listen_on_free_port(&port);
    const char *configuration = format(CONFIGURATION, port, directives);
    umask(022); /* so that it can read what the test writes from here on */
    write_file("nginx.conf", configuration, strlen(configuration));
    ck_assert_int_eq(setenv("no_proxy", "*", 1), 0);
    server = fork();
    if (server == 0) {
        become_server(listener);
        perror("cannot start " NGINX);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_gt(server, 0);
    close(listener);
    return format("http://127.0.0.1:%d", port);
}

/* A request is logged after it is answered, so the log is whole only once the server has ended. */
char *stop_server(void)
{
    int ending;
    ck_assert_int_eq(kill(server, SIGTERM), 0);
    ck_assert_int_eq(waitpid(server, &ending, 0), server);
    ck_assert_int_eq(ending, 0);
    return read_file("access.log", NULL);
}
