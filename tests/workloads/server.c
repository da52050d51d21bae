/* Computes, sends datagrams to itself and waits, until it is killed. */
#include "workload.h"

#include <netinet/in.h>
#include <sys/socket.h>

NAMED void parse(void)
{
	spin(4);
}

NAMED void handle_request(int fd)
{
	char packet[1024] = { 0 };

	parse();
	for (int i = 0; i < 1000; i++)
		MUST(send(fd, packet, sizeof(packet), 0) > 0 &&
		     recv(fd, packet, sizeof(packet), 0) > 0);
}

NAMED void wait_for_request(void)
{
	nanosleep(&(struct timespec){ 0, 5000000 }, NULL);
}

int main(void)
{
	struct sockaddr_in own = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(own);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	MUST(!bind(fd, (struct sockaddr *)&own, size) &&
	     !getsockname(fd, (struct sockaddr *)&own, &size) &&
	     !connect(fd, (struct sockaddr *)&own, size));
	for (say_ready();; wait_for_request())
		handle_request(fd);
}
